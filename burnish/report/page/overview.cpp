// The headline, the table of candidates and the machine.

#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/pareto_front.h"
#include "burnish/report/printable.h"

namespace burnish::page {
namespace {

Json tile(const std::string& name, const std::string& value, const std::string& detail) {
  return {{"name", name}, {"value", value}, {"detail", detail}};
}

Json drop_tile(const Report& report) {
  const Json& gate = report.json.at("gate");
  const Json& drop = report.candidate(report.winner()).at("drop");
  if (drop.is_null()) {
    return tile("Drop", report.view.rows[report.winner()].drop, "within the tolerances");
  }
  std::string detail = strf("at most {}%", points_text(read_number(drop.at("high"))));
  if (!gate.at("max_drop").is_null()) {
    detail += strf(", budget {:g}%", 100 * read_number(gate.at("max_drop")));
  }
  return tile(strf("Drop ({})", read_text(gate.at("metric"))),
              points_text(read_number(drop.at("value"))) + "%", detail);
}

// None if the original stays: there is nothing to compare it with.
Json tiles_of(const Report& report) {
  Json tiles = Json::array();
  const Json& speedup = report.candidate(report.winner()).at("speedup");
  if (report.winner() == 0 || speedup.is_null()) return tiles;
  const ReportRow& before = report.view.rows.front();
  const ReportRow& after = report.view.rows[report.winner()];
  tiles.push_back(tile("Speed-up", three_digits(read_number(speedup.at("value"))) + "x",
                       strf("between {} and {}", three_digits(read_number(speedup.at("low"))),
                            three_digits(read_number(speedup.at("high"))))));
  const Json& first = optional_field(report.candidate(report.winner()), "first_token_milliseconds");
  if (!first.is_null()) {
    tiles.push_back(tile("Tokens a second", after.rate, "was " + before.rate));
    tiles.push_back(tile("First token", time_cell(first),
                         "was " + time_cell(report.candidate(0).at("first_token_milliseconds"))));
  } else if (goal_of(report.json) == "throughput") {
    const auto settings = report.candidate(report.winner()).at("settings").get<Settings>();
    tiles.push_back(
        tile("Samples a second", after.rate,
             strf("batch {}, {}; was {}", settings.batch,
                  counted(static_cast<uint64_t>(settings.streams), "caller"), before.rate)));
  }
  tiles.push_back(tile("Time of a call", after.time, "was " + before.time));
  tiles.push_back(drop_tile(report));
  if (after.size != "-") {
    tiles.insert(goal_of(report.json) == "size" ? tiles.begin() : tiles.end(),
                 tile("Size", after.size, before.size == "-" ? "" : "was " + before.size));
  }
  return tiles;
}

std::string values_text(const Json& infos) {
  std::vector<std::string> parts;
  for (const Json& item : infos) {
    const auto info = item.get<ValueInfo>();
    parts.push_back(printable(info.name + " " + describe(info)));
  }
  return join(parts);
}

}  // namespace

size_t Report::winner() const { return json.at("winner").get<size_t>(); }

const Json& Report::candidate(size_t index) const { return json.at("candidates").at(index); }

std::string Report::title(size_t index) const {
  const std::string name = read_text(candidate(index).at("name"));
  return name + " on " + view.rows[index].runtime;
}

std::string Report::mention(size_t index) const {
  const std::string name = read_text(candidate(index).at("name"));
  return strf("'{}' on {}", name, view.rows[index].runtime);
}

Json headline(const Report& report) {
  const ReportView& view = report.view;
  return {{"source", view.source},    {"processor", view.processor}, {"job", view.job},
          {"verdict", view.verdict},  {"next_step", view.next_step}, {"notes", view.notes},
          {"tiles", tiles_of(report)}};
}

Json candidates_table(const Report& report) {
  const ReportRow& header = report.view.header;
  Table table{{{"#", "number"},
               {header.name, "name"},
               {header.runtime},
               {header.time, "figure"},
               {header.speedup},
               {header.drop},
               {header.size, "figure"},
               {header.reason, "words"}}};
  for (const ReportRow& row : report.view.rows) {
    table.rows.push_back({{{std::to_string(table.rows.size() + 1)},
                           {row.name},
                           {row.runtime},
                           {row.time},
                           {row.speedup},
                           {row.drop},
                           {row.size},
                           {row.reason}},
                          row.winner ? "winner" : ""});
  }
  if (header.rate.empty()) return table_block(table);
  constexpr ptrdiff_t kRateColumn = 4;
  table.columns.insert(table.columns.begin() + kRateColumn, {header.rate, "figure"});
  for (size_t i = 0; i < table.rows.size(); ++i) {
    auto& cells = table.rows[i].cells;
    cells.insert(cells.begin() + kRateColumn, Cell{report.view.rows[i].rate});
  }
  return table_block(table);
}

Json candidates_section(const Report& report) {
  return section("candidates", "Candidates",
                 {candidates_table(report), footnote(join(report.view.legend, " "))});
}

Json machine_section(const Report& report) {
  const Json& json = report.json;
  const Json& hardware = json.at("hardware");
  std::vector<std::string> versions;
  for (const auto& item : json.at("runtime_versions").items()) {
    versions.push_back(printable(item.key()) + " " + read_text(item.value()));
  }
  const Facts facts = {{"Processor", strf("{} ({}, {})", report.view.processor,
                                          read_text(hardware.at("architecture")),
                                          counted(hardware.at("cores").get<uint64_t>(), "core"))},
                       {"Features", join(read_texts(hardware.at("features")))},
                       {"Runtimes", join(versions)},
                       {"Burnish", read_text(json.at("burnish"))},
                       {"Inputs", values_text(json.at("inputs"))},
                       {"Outputs", values_text(json.at("outputs"))},
                       {"Seed", std::to_string(json.at("samples").at("seed").get<uint64_t>())},
                       {"Elapsed", duration_text(read_number(json.at("elapsed")))}};
  return section("machine", "Hardware and versions", {facts_block(facts)});
}

}  // namespace burnish::page
