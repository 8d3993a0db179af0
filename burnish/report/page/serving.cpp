// What it takes to serve the original and the winner.

#include <algorithm>

#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"

namespace burnish::page {
namespace {

std::string side_of(size_t candidate) { return candidate == 0 ? "before" : "after"; }

}  // namespace

Json latency_section(const Report& report) {
  const std::string title = "Latency and throughput";
  std::vector<std::pair<size_t, Latency>> runs;
  for (const Serving& serving : report.serving) {
    for (const Latency& run : serving.batches) runs.emplace_back(serving.candidate, run);
  }
  if (runs.empty()) return section("latency", title, {footnote("Not measured.")});
  std::ranges::stable_sort(runs, {}, [](const auto& run) { return run.second.batch; });

  Table table{{{"Version", "name"},
               {"Batch", "figure"},
               {"p50", "figure"},
               {"p90", "figure"},
               {"p99", "figure"},
               {"Calls", "figure"},
               {"Samples a second", "bar"}}};
  bool gaps = false;
  for (const auto& [candidate, run] : runs) {
    gaps = gaps || !run.p99;
    table.add_row(
        {cells_of(report, candidate).title(), std::to_string(run.batch), duration_text(run.p50),
         cell_text(run.p90, duration_text), cell_text(run.p99, duration_text),
         std::to_string(run.calls), rate_text(run.samples_per_second)},
        side_of(candidate));
    table.rows.back().cells.back().bar = run.samples_per_second;
  }
  return section(
      "latency", title,
      {table_block(table),
       footnote(gaps ? "A percentile is left out where there were too few calls for it." : ""),
       footnote(report.goal.tunes_load
                    ? "Each version has a caller for each of its streams, at every batch size."
                    : "")});
}

Json footprint_section(const Report& report) {
  // Sizes are known even if nothing was served.
  std::map<size_t, Serving> served = {{0, {}}, {report.winner, {}}};
  for (const Serving& serving : report.serving) served[serving.candidate] = serving;
  Table table{
      {{"Version", "name"}, {"Files", "bar"}, {"Load time", "bar"}, {"Peak memory", "bar"}}};
  for (const auto& [candidate, serving] : served) {
    const uint64_t bytes = report.candidates[candidate].bytes;
    const auto& load = serving.load_seconds;
    const auto& peak = serving.peak_bytes;
    table.rows.push_back(
        {{{cells_of(report, candidate).title()},
          {size_cell(bytes), "", bytes > 0 ? std::optional<double>(bytes) : std::nullopt},
          {load ? duration_text(*load) : "not measured", "", load},
          {peak ? size_cell(*peak) : "not measured", "", peak}},
         side_of(candidate)});
  }
  return section("footprint", "Size, load time and memory",
                 {table_block(table),
                  footnote("Peak memory is resident, in a process that holds only this model.")});
}

}  // namespace burnish::page
