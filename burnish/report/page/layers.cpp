// Time and cost by layer, before and after.

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"

namespace burnish::page {
namespace {

constexpr size_t kSlowestLayers = 10;
constexpr size_t kMostLayersUnfolded = 16;

struct Side {
  std::string kind;
  std::string title;
  ProfileTotals totals;
  std::optional<LayerProfile> LayerPair::* layer;
};
// Before and after, as far as they were profiled.
using Sides = std::vector<Side>;

double longest_time(const LayerPair& pair) {
  const auto time = [](const auto& layer) { return layer ? layer->seconds.value_or(0) : 0; };
  return std::max(time(pair.before), time(pair.after));
}

Table::Cell ceiling_cell(const ProfileTotals& totals) {
  if (!totals.ceiling_seconds) return {"not measured"};
  const double reached = *totals.ceiling_seconds / totals.seconds;
  return {duration_text(*totals.ceiling_seconds),
          std::isfinite(reached) ? strf("{:.0f}% reached", 100 * reached) : ""};
}

Json totals_table(const Report& report, const Sides& sides) {
  Table table{{{"Whole model", "name"},
               {"Time", "bar"},
               {"Multiplications", "figure"},
               {"At the ceiling", "figure"}}};
  for (const auto& [kind, title, totals, layer] : sides) {
    table.rows.push_back({{{title, cells_of(report, totals.candidate).title()},
                           {duration_text(totals.seconds), "", totals.seconds},
                           {quantity_text(static_cast<double>(totals.multiplications))},
                           ceiling_cell(totals)},
                          kind});
  }
  return table_block(table);
}

std::string ceilings_note(const Sides& sides) {
  std::map<std::string, double> ceilings = sides.back().totals.ceilings;
  ceilings.insert(sides.front().totals.ceilings.begin(), sides.front().totals.ceilings.end());
  std::vector<std::string> parts;
  for (const auto& [arithmetic, rate] : ceilings)
    parts.push_back(strf("{} in {}", quantity_text(rate), arithmetic));
  if (parts.empty()) return "";
  return strf(
      "At the ceiling, every product runs as fast as this machine was measured to "
      "multiply, and nothing else takes time. Multiplications a second: {}.",
      join(parts));
}

std::string uncounted_note(const ProfileTotals& totals) {
  if (totals.uncounted.empty()) return "";
  return strf("The multiplications of these are not counted: {}.", join(totals.uncounted));
}

// Its multiplications, bits and weights.
Cells costs_of(const std::optional<LayerProfile>& layer) {
  if (!layer) return {"-", "-", "-"};
  const auto bits = [](int width) { return width > 0 ? std::to_string(width) : "?"; };
  const bool has_bits = layer->left_bits > 0 || layer->right_bits > 0;
  return {layer->multiplications > 0 ? quantity_text(layer->multiplications) : "-",
          has_bits ? bits(layer->left_bits) + "\u00d7" + bits(layer->right_bits) : "-",
          size_cell(layer->weight_bytes)};
}

Table::Row layer_row(const LayerPair& pair, const Sides& sides) {
  Table::Row row{{{pair.name, pair.op.empty() ? "all kernels of this type" : pair.op}}};
  for (const Side& side : sides) {
    const LayerProfile layer = (pair.*side.layer).value_or(LayerProfile());
    row.cells.push_back({cell_text(layer.seconds, duration_text), layer.kernel, layer.seconds});
  }
  // The figure before, and under it the figure after if that differs.
  const Cells before = costs_of(pair.*sides.front().layer);
  const Cells after = costs_of(pair.*sides.back().layer);
  for (size_t i = 0; i < before.size(); ++i)
    row.cells.push_back({before[i], after[i] == before[i] ? "" : "\u2192 " + after[i]});
  if (sides.size() > 1) row.cells.push_back({pair.change});
  return row;
}

Json layers_table(const std::vector<LayerPair>& layers, const Sides& sides,
                  const std::string& title, const std::string& fold = "") {
  Table table{.columns = {{title, "name"}}};
  for (const Side& side : sides) table.columns.push_back({side.title, "bar " + side.kind});
  for (const char* cost : {"Multiplications", "Bits", "Weights"}) {
    table.columns.push_back({cost, "figure"});
  }
  if (sides.size() > 1) table.columns.push_back({"What was done", "words"});
  for (const LayerPair& pair : layers) table.rows.push_back(layer_row(pair, sides));
  return table_block(table, fold);
}

}  // namespace

Json layers_section(const Report& report) {
  const std::string title = "Where the time goes";
  auto [before, after, layers] = report.profile.value_or(ProfileComparison());
  Sides sides;
  if (before) sides.push_back({"before", "Before", *before, &LayerPair::before});
  if (after) sides.push_back({"after", "After", *after, &LayerPair::after});
  if (sides.empty()) return section("layers", title, {footnote("Not measured.")});

  std::vector<Json> blocks = {totals_table(report, sides), footnote(ceilings_note(sides)),
                              footnote(uncounted_note(sides.front().totals))};
  if (layers.empty()) {
    blocks.push_back(footnote("The layers were not measured."));
  } else if (layers.size() <= kMostLayersUnfolded) {
    blocks.push_back(layers_table(layers, sides, "Layer"));
  } else {
    std::vector<LayerPair> slowest = layers;
    std::ranges::stable_sort(slowest, std::greater(), longest_time);
    slowest.resize(kSlowestLayers);
    blocks.push_back(layers_table(slowest, sides, "Slowest layers"));
    blocks.push_back(layers_table(layers, sides, "Layer",
                                  strf("All {} rows, in the graph's order", layers.size())));
  }
  return section("layers", title, blocks);
}

}  // namespace burnish::page
