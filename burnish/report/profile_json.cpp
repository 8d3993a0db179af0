// Profiles in the forms that are written as JSON.

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"
#include "burnish/base/version.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/report/json.h"
#include "burnish/report/phases.h"
#include "burnish/report/profile.h"

namespace burnish {
namespace {

ProfileTotals totals_of(const ModelProfile& profile, size_t candidate) {
  return {candidate,
          profile.seconds,
          std::llround(profile.multiplications()),
          profile.ceiling_seconds(),
          profile.ceilings,
          profile.uncounted};
}

// A layer that is new follows the one that it follows in its own graph.
void add_layers_after(const ModelProfile& after, std::vector<LayerPair>& rows) {
  ptrdiff_t place = 0;
  for (const LayerProfile& layer : after.layers) {
    const std::string name = untagged(layer.name);
    auto row = std::ranges::find_if(rows, [&](const LayerPair& other) {
      return !other.after && other.name == name && other.op.empty() == layer.op.empty();
    });
    if (row == rows.end())
      row = rows.insert(layer.op.empty() ? rows.end() : rows.begin() + place, {name, layer.op});
    row->after = layer;
    place = row - rows.begin() + 1;
  }
}

std::string change_of(const LayerPair& row, const Candidate& shipped) {
  if (row.op.empty()) return "";
  if (!row.after) return "removed, or merged into another";
  std::vector<std::string> parts;
  const LayerProfile& after = *row.after;
  if (!row.before) parts.emplace_back("new");
  if (std::ranges::count(shipped.float_layers, row.name) > 0) parts.emplace_back("kept in float");
  if (after.seconds && after.arithmetic != (row.before ? row.before->arithmetic : "f32")) {
    parts.push_back(after.op == "MatMulInteger" ? "int8, dynamic" : after.arithmetic);
  }
  if (row.before && after.multiplications < row.before->multiplications) {
    parts.push_back(percent(after.multiplications / row.before->multiplications) + " of the work");
  }
  return join(parts, "; ");
}

}  // namespace

std::optional<ProfileComparison> compare_profiles(const Result& result) {
  if (!result.before) return std::nullopt;
  ProfileComparison both{totals_of(result.before->profile, result.before->candidate)};
  for (const LayerProfile& layer : result.before->profile.layers)
    both.layers.push_back({.name = layer.name, .op = layer.op, .before = layer});
  if (!result.after) return both;
  const auto& [shipped, profile] = *result.after;
  both.after = totals_of(profile, shipped);
  add_layers_after(profile, both.layers);
  for (LayerPair& row : both.layers) row.change = change_of(row, result.candidates[shipped]);
  return both;
}

Json profile_json(const ProfileRun& run) {
  Json json = {{"schema", kReportSchema},  {"burnish", kVersion},
               {"source", run.source},     {"variant", or_null(run.variant)},
               {"runtime", run.runtime},   {"runtime_version", run.runtime_version},
               {"settings", run.settings}, {"shapes", run.shapes},
               {"hardware", run.hardware}};
  json.update(totals_of(run.profile, 0));
  json.erase("candidate");
  Json& layers = json["layers"] = Json::array();
  for (const LayerProfile& layer : run.profile.layers) {
    Json row = {{"name", untagged(layer.name)}, {"op", layer.op}};
    row.update(layer);
    row["arithmetic"] = or_null(layer.arithmetic);
    layers.push_back(std::move(row));
  }
  json["phases"] = phases_json(run.phases);
  json["notes"] = run.notes;
  return json;
}

}  // namespace burnish
