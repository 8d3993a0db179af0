// Time and cost by layer, before and after.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/printable.h"

namespace burnish::page {
namespace {

constexpr size_t kSlowestLayers = 10;
constexpr size_t kMostLayersUnfolded = 16;

// "before" and "after", as far as they were profiled.
using Sides = std::vector<const char*>;

std::string side_title(std::string_view side) { return side == "before" ? "Before" : "After"; }

// The longer of its times on these sides, for a layer or for the whole profile.
double longest_time(const Json& item, const Sides& sides) {
  double longest = 0;
  for (const char* side : sides) {
    const Json& time = optional_field(optional_field(item, side), "milliseconds");
    longest = std::fmax(longest, read_number(time));
  }
  return longest;
}

Cell ceiling_cell(const Json& side) {
  const Json& ceiling = optional_field(side, "ceiling_milliseconds");
  if (ceiling.is_null()) return {"not measured"};
  const double reached = read_number(ceiling) / read_number(side.at("milliseconds"));
  return {time_cell(ceiling), std::isfinite(reached) ? strf("{:.0f}% reached", 100 * reached) : ""};
}

Json totals_table(const Report& report, const Json& profile, const Sides& sides) {
  Table table{{{"Whole model", "name"},
               {"Time", "bar"},
               {"Multiplications", "figure"},
               {"At the ceiling", "figure"}}};
  for (const char* name : sides) {
    const Json& side = profile.at(name);
    const Json& time = side.at("milliseconds");
    table.rows.push_back({{{side_title(name), report.title(side.at("candidate").get<size_t>())},
                           {time_cell(time), "", read_number(time) / longest_time(profile, sides)},
                           {quantity_text(read_number(side.at("multiplications")))},
                           ceiling_cell(side)},
                          name});
  }
  return table_block(table);
}

std::string ceilings_note(const Json& profile, const Sides& sides) {
  Json ceilings = Json::object();
  for (const char* side : sides) {
    for (const auto& item : optional_field(profile.at(side), "ceilings").items()) {
      ceilings[item.key()] = item.value();
    }
  }
  std::vector<std::string> parts;
  for (const auto& item : ceilings.items()) {
    parts.push_back(
        strf("{} in {}", quantity_text(read_number(item.value())), printable(item.key())));
  }
  if (parts.empty()) return "";
  return strf(
      "At the ceiling, every product runs as fast as this machine was measured to "
      "multiply, and nothing else takes time. Multiplications a second: {}.",
      join(parts));
}

std::string uncounted_note(const Json& side) {
  std::vector<std::string> operators;
  for (const Json& op : optional_field(side, "uncounted")) operators.push_back(read_text(op));
  if (operators.empty()) return "";
  return strf("The multiplications of these are not counted: {}.", join(operators));
}

std::string bits_text(const Json& cell) {
  const Json& left = optional_field(cell, "left_bits");
  const Json& right = optional_field(cell, "right_bits");
  if (left.is_null() && right.is_null()) return "-";
  const auto bits = [](const Json& n) { return n.is_null() ? "?" : strf("{:g}", read_number(n)); };
  return bits(left) + "\u00d7" + bits(right);
}

std::string multiplications_text(const Json& cell) {
  const double count = read_number(cell.at("multiplications"));
  return count > 0 ? quantity_text(count) : "-";
}

std::string weights_text(const Json& cell) { return size_cell(cell.at("weight_bytes")); }

// The figure before, and under it the figure after if that differs.
Cell cost_cell(const Json& layer, const Sides& sides, std::string (*text)(const Json&)) {
  std::vector<std::string> texts;
  for (const char* side : sides) {
    const Json& cell = optional_field(layer, side);
    texts.push_back(cell.is_null() ? "-" : text(cell));
  }
  return {texts.front(), texts.back() == texts.front() ? "" : "\u2192 " + texts.back()};
}

Row layer_row(const Json& layer, const Sides& sides, double longest) {
  const std::string op = read_text(layer.at("op"));
  Row row{{{read_text(layer.at("name")), op.empty() ? "all kernels of this type" : op}}};
  for (const char* side : sides) {
    const Json& cell = optional_field(layer, side);
    const Json& time = optional_field(cell, "milliseconds");
    row.cells.push_back(
        {time_cell(time), read_text(optional_field(cell, "kernel")), read_number(time) / longest});
  }
  for (const auto text : {multiplications_text, bits_text, weights_text}) {
    row.cells.push_back(cost_cell(layer, sides, text));
  }
  if (sides.size() > 1) row.cells.push_back({read_text(layer.at("change"))});
  return row;
}

Json layers_table(const std::vector<const Json*>& layers, const Sides& sides,
                  const std::string& title, const std::string& fold) {
  Table table{.columns = {{title, "name"}}, .fold = fold};
  for (const char* side : sides) table.columns.push_back({side_title(side), strf("bar {}", side)});
  for (const char* cost : {"Multiplications", "Bits", "Weights"}) {
    table.columns.push_back({cost, "figure"});
  }
  if (sides.size() > 1) table.columns.push_back({"What was done", "words"});

  double longest = 0;
  for (const Json* layer : layers) longest = std::max(longest, longest_time(*layer, sides));
  for (const Json* layer : layers) table.rows.push_back(layer_row(*layer, sides, longest));
  return table_block(table);
}

}  // namespace

Json layers_section(const Report& report) {
  const std::string title = "Where the time goes";
  const Json& profile = optional_field(report.json, "profile");
  Sides sides = {"before", "after"};
  std::erase_if(sides, [&](const char* side) { return optional_field(profile, side).is_null(); });
  if (sides.empty()) return section("layers", title, {footnote("Not measured.")});

  std::vector<Json> blocks = {totals_table(report, profile, sides),
                              footnote(ceilings_note(profile, sides)),
                              footnote(uncounted_note(profile.at(sides.front())))};
  std::vector<const Json*> layers;
  for (const Json& layer : optional_field(profile, "layers")) layers.push_back(&layer);
  if (layers.empty()) {
    blocks.push_back(footnote("The layers were not measured."));
  } else if (layers.size() <= kMostLayersUnfolded) {
    blocks.push_back(layers_table(layers, sides, "Layer", ""));
  } else {
    std::vector<const Json*> slowest = layers;
    std::ranges::stable_sort(slowest, std::greater(),
                             [&](const Json* layer) { return longest_time(*layer, sides); });
    slowest.resize(kSlowestLayers);
    blocks.push_back(layers_table(slowest, sides, "Slowest layers", ""));
    blocks.push_back(layers_table(layers, sides, "Layer",
                                  strf("All {} rows, in the graph's order", layers.size())));
  }
  return section("layers", title, blocks);
}

}  // namespace burnish::page
