// What it takes to serve the original and the winner.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/pareto_front.h"

namespace burnish::page {
namespace {

std::string side_of(size_t candidate) { return candidate == 0 ? "before" : "after"; }

}  // namespace

Json latency_section(const Report& report) {
  const std::string title = "Latency and throughput";
  std::vector<std::pair<size_t, const Json*>> runs;
  double most = 0;
  for (const Json& entry : optional_field(report.json, "serving")) {
    for (const Json& run : optional_field(entry, "batches")) {
      runs.emplace_back(entry.at("candidate").get<size_t>(), &run);
      most = std::fmax(most, read_number(run.at("samples_per_second")));
    }
  }
  if (runs.empty()) return section("latency", title, {footnote("Not measured.")});
  std::ranges::stable_sort(runs, {},
                           [](const auto& run) { return read_number(run.second->at("batch")); });

  Table table{{{"Version", "name"},
               {"Batch", "figure"},
               {"p50", "figure"},
               {"p90", "figure"},
               {"p99", "figure"},
               {"Calls", "figure"},
               {"Samples a second", "bar"}}};
  bool gaps = false;
  for (const auto& [candidate, run] : runs) {
    const double rate = read_number(run->at("samples_per_second"));
    gaps = gaps || run->at("p99").is_null();
    table.rows.push_back({{{report.title(candidate)},
                           {strf("{:.0f}", read_number(run->at("batch")))},
                           {time_cell(run->at("p50"))},
                           {time_cell(run->at("p90"))},
                           {time_cell(run->at("p99"))},
                           {strf("{:.0f}", read_number(run->at("calls")))},
                           {rate_text(rate), "", rate / most}},
                          side_of(candidate)});
  }
  return section(
      "latency", title,
      {table_block(table),
       footnote(gaps ? "A percentile is left out where there were too few calls for it." : ""),
       footnote(goal_of(report.json) == "throughput"
                    ? "Each version has a caller for each of its streams, at every batch size."
                    : "")});
}

Json footprint_section(const Report& report) {
  // Sizes are known even if nothing was served.
  std::map<size_t, Json> served = {{0, Json()}, {report.winner(), Json()}};
  for (const Json& entry : optional_field(report.json, "serving")) {
    served[entry.at("candidate").get<size_t>()] = entry;
  }
  Table table{
      {{"Version", "name"}, {"Files", "bar"}, {"Load time", "bar"}, {"Peak memory", "bar"}}};
  for (const auto& [candidate, entry] : served) {
    const Json& bytes = report.candidate(candidate).at("bytes");
    const Json& load = optional_field(entry, "load_seconds");
    const Json& peak = optional_field(entry, "peak_bytes");
    table.rows.push_back(
        {{{report.title(candidate)},
          {size_cell(bytes), "", bytes == 0 ? NAN : read_number(bytes)},
          {load.is_null() ? "not measured" : duration_text(read_number(load)), "",
           read_number(load)},
          {peak.is_null() ? "not measured" : size_cell(peak), "", read_number(peak)}},
         side_of(candidate)});
  }
  for (size_t column = 1; column < table.columns.size(); ++column) {
    double most = 0;
    for (const Row& row : table.rows) most = std::fmax(most, *row.cells[column].bar);
    for (Row& row : table.rows) *row.cells[column].bar /= most;
  }
  return section("footprint", "Size, load time and memory",
                 {table_block(table),
                  footnote("Peak memory is resident, in a process that holds only this model.")});
}

}  // namespace burnish::page
