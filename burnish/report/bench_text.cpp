// A bench's tables.

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/report/bench.h"
#include "burnish/report/figures.h"

namespace burnish {
namespace {

constexpr size_t kNameColumns = 3;
constexpr double kMostlyIntegers = 0.9;

Cells time_cells(const BenchRow& row) {
  const auto& [median, low, high] = row.seconds;
  const double share = row.version.integer_share.value_or(1);
  return {duration_text(median),
          strf("[{}, {}]", duration_text(low), duration_text(high)),
          cell_text(row.latency.p90, duration_text),
          cell_text(row.latency.p99, duration_text),
          duration_text(median / static_cast<double>(row.batch)),
          rate_text(row.latency.samples_per_second),
          cell_text(row.tokens_per_second, rate_text),
          estimate_text(row.speedup, three_digits, 'x'),
          share >= kMostlyIntegers ? "" : percent(share) + " of multiplications in int8"};
}

Cells answer_cells(const BenchRow& row) {
  const auto score = [&](double ClassScores::* which) {
    return row.scores ? share_text(*row.scores.*which) : "-";
  };
  return {size_cell(row.host_bytes),
          size_cell(row.device_bytes),
          size_cell(row.version.bytes),
          score(&ClassScores::accuracy),
          score(&ClassScores::f1_micro),
          score(&ClassScores::f1_macro),
          cell_text(row.agreement, share_text),
          row.drop ? points_text(*row.drop) + "%" : "-"};
}

// Only one with remarks has the rows that were skipped. A column with no figure is left out.
Table bench_table(const std::string& title, const Cells& header, const BenchResult& bench,
                  Cells (*figures_of)(const BenchRow&)) {
  Table table{{{"Technique"}, {"Version"}, {"Runtime"}, {"Batch", "figure"}}, {}, title};
  for (const std::string& name : header) table.columns.push_back({name, "figure"});
  const bool has_remarks = header.back() == "Remark";
  if (has_remarks) table.columns.back().kind = "words";
  for (const BenchRow& row : bench.rows) {
    Cells cells = {row.technique, row.version.name, row.version.runtime, std::to_string(row.batch)};
    if (row.skipped.empty()) {
      std::ranges::move(figures_of(row), std::back_inserter(cells));
    } else {
      cells.resize(table.columns.size(), "-");
      cells.back() = "not measured: " + without_paths(row.skipped, bench.job);
    }
    if (row.skipped.empty() || has_remarks) table.add_row(cells);
  }
  for (size_t column = table.columns.size(); column-- > kNameColumns;) {
    const auto is_blank = [&](const Table::Row& row) {
      return row.cells[column].text.empty() || row.cells[column].text == "-";
    };
    if (std::ranges::all_of(table.rows, is_blank)) table.remove_column(column);
  }
  return table;
}

std::string job_of(const BenchResult& bench) {
  const Result& job = bench.job;
  std::string samples = counted(job.held_out.size(), job.random_inputs ? "random input" : "sample");
  if (!job.calibration.empty())
    samples += strf(" scored, {} more to calibrate", job.calibration.size());
  return strf("{}, {} pass{}, {}", samples, bench.passes, bench.passes == 1 ? "" : "es",
              counted(job.candidates.front().settings.threads, "thread"));
}

}  // namespace

Summary bench_summary(const BenchResult& bench) {
  const Result& job = bench.job;
  Summary summary{job.source, job.hardware.processor, job_of(bench)};
  summary.tables = {bench_table("Time",
                                {"Per batch", "Interval", "p90", "p99", "Per sample", "Samples/s",
                                 "Tokens/s", "Speed-up", "Remark"},
                                bench, time_cells),
                    bench_table("Memory and answers",
                                {"Host memory", "GPU memory", "Size", "Accuracy", "F1 micro",
                                 "F1 macro", "Agreement", strf("Drop ({})", job.metric)},
                                bench, answer_cells)};
  summary.legend = {
      "Times are medians with 95% intervals; of under 6 calls, with their range.",
      "Speed-ups, agreement and drops are against the first row of each batch size.",
      "Host memory is a worker's peak, or for a framework that of the whole process."};
  if (job.metric == "perplexity")
    summary.legend.emplace_back("Speed-ups are by the token, and agreement is of greedy tokens.");
  for (const std::string& note : job.notes) summary.notes.push_back(without_paths(note, job));
  return summary;
}

}  // namespace burnish
