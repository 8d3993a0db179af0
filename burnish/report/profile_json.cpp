// Profiles as JSON.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/base/version.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/report/fields.h"
#include "burnish/report/profile.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

Json cell_json(const LayerProfile* layer) {
  if (!layer) return nullptr;
  const auto bits = [](int width) { return width > 0 ? Json(width) : Json(); };
  return {{"milliseconds", milliseconds(layer->seconds)},
          {"kernel", layer->kernel},
          {"multiplications", std::llround(layer->multiplications)},
          {"left_bits", bits(layer->left_bits)},
          {"right_bits", bits(layer->right_bits)},
          {"weight_bytes", layer->weight_bytes}};
}

Json totals_json(const ModelProfile& profile) {
  return {{"milliseconds", milliseconds(profile.seconds)},
          {"multiplications", std::llround(profile.multiplications())},
          {"ceiling_milliseconds", milliseconds(profile.ceiling_seconds())},
          {"ceilings", profile.ceilings},
          {"uncounted", profile.uncounted}};
}

Json side_json(const std::optional<CandidateProfile>& side) {
  if (!side) return nullptr;
  Json json = {{"candidate", side->candidate}};
  json.update(totals_json(side->profile));
  return json;
}

struct Pairing {
  std::string name;
  const LayerProfile* before = nullptr;
  const LayerProfile* after = nullptr;

  const LayerProfile& either() const { return before ? *before : *after; }
};

// A layer that is new follows the one that it follows in its own graph.
std::vector<Pairing> pair_layers(const ModelProfile& before, const ModelProfile* after) {
  std::vector<Pairing> rows;
  rows.reserve(before.layers.size());
  for (const LayerProfile& layer : before.layers) rows.push_back({layer.name, &layer});
  if (!after) return rows;
  ptrdiff_t place = 0;
  for (const LayerProfile& layer : after->layers) {
    const std::string name = untagged(layer.name);
    auto row = std::ranges::find_if(rows, [&](const Pairing& other) {
      return !other.after && other.name == name && other.either().op.empty() == layer.op.empty();
    });
    if (row == rows.end())
      row = rows.insert(layer.op.empty() ? rows.end() : rows.begin() + place, {name});
    row->after = &layer;
    place = row - rows.begin() + 1;
  }
  return rows;
}

std::string change_of(const Pairing& row, const Candidate& shipped) {
  if (row.either().op.empty()) return "";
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

Json comparison_json(const Result& result) {
  if (!result.before) return nullptr;
  const auto& after = result.after;
  Json layers = Json::array();
  for (const Pairing& row :
       pair_layers(result.before->profile, after ? &after->profile : nullptr)) {
    layers.push_back({{"name", row.name},
                      {"op", row.either().op},
                      {"change", after ? change_of(row, result.candidates[after->candidate]) : ""},
                      {"before", cell_json(row.before)},
                      {"after", cell_json(row.after)}});
  }
  return {{"before", side_json(result.before)}, {"after", side_json(after)}, {"layers", layers}};
}

Json profile_json(const ProfileRun& run) {
  Json json = {
      {"schema", kReportSchema},  {"burnish", kVersion},
      {"source", run.source},     {"variant", run.variant.empty() ? Json() : Json(run.variant)},
      {"runtime", run.runtime},   {"runtime_version", run.runtime_version},
      {"settings", run.settings}, {"shapes", run.shapes},
      {"hardware", run.hardware}};
  json.update(totals_json(run.profile));
  Json& layers = json["layers"] = Json::array();
  for (const LayerProfile& layer : run.profile.layers) {
    Json row = {{"name", untagged(layer.name)}, {"op", layer.op}};
    row.update(cell_json(&layer));
    row["arithmetic"] = layer.arithmetic.empty() ? Json() : Json(layer.arithmetic);
    layers.push_back(std::move(row));
  }
  json["notes"] = run.notes;
  return json;
}

}  // namespace burnish
