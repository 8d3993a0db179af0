#include "burnish/report/summary.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"
#include "burnish/report/figures.h"
#include "burnish/report/json.h"
#include "burnish/report/pareto_front.h"

namespace burnish {
namespace {

std::string runtime_cell(const Candidate& candidate, int default_threads) {
  if (candidate.runtime.empty()) return "-";
  std::string cell = candidate.runtime;
  const Settings& settings = candidate.settings;
  if (settings.threads != default_threads) cell += strf(" {}t", settings.threads);
  if (settings.batch > 0) cell += strf(" {}x{}", settings.streams, settings.batch);
  if (!settings.fixed_shapes.empty()) cell += " fixed";
  if (settings.precision != "f32") cell += " " + settings.precision;
  if (!settings.optimize) cell += " unoptimized";
  return cell;
}

std::string drop_cell(const Candidate& candidate) {
  const Evidence evidence = evidence_of(candidate);
  if (evidence.drop)
    return estimate_text(*evidence.drop, points_text, '%') + (evidence.held_out ? "" : "*");
  const bool right =
      candidate.verified || (candidate.outcome == Outcome::lost && evidence.samples > 0);
  return right && candidate.lossless ? "lossless" : "-";
}

std::string reason_cell(const Candidate& candidate) {
  if (!candidate.reason.empty() || candidate.outcome == Outcome::lost) return candidate.reason;
  return Json(candidate.outcome);
}

Table candidates_table(const Report& report) {
  constexpr size_t kRateColumn = 3;
  Table table{{{"Candidate", "name"},
               {"Runtime"},
               {"Time", "figure"},
               {report.new_tokens > 0 ? "Tokens/s" : "Samples/s", "figure"},
               {"Speed-up"},
               {"Drop"},
               {"Size", "figure"},
               {report.passed.has_value() ? "Remark" : "Why it lost", "words"}}};
  for (size_t i = 0; i < report.candidates.size(); ++i) {
    const auto [name, runtime, time, rate, speedup, drop, size, reason] = cells_of(report, i);
    table.add_row({name, runtime, time, rate, speedup, drop, size, reason},
                  report.candidates[i].outcome == Outcome::winner ? "winner" : "");
  }
  if (report.new_tokens == 0 && !report.goal.tunes_load) table.remove_column(kRateColumn);
  return table;
}

// It explains only the marks that the table has.
std::vector<std::string> legend_of(const Report& report) {
  std::vector<std::string> legend;
  const auto explain = [&](const char* text, const auto& has_mark) {
    const auto shows = [&](const Candidate& row) { return !row.runtime.empty() && has_mark(row); };
    if (std::ranges::any_of(report.candidates, shows)) legend.emplace_back(text);
  };
  const int threads = report.candidates.front().settings.threads;
  explain("Speed-ups have 95% intervals.", [](auto& row) { return row.speedup; });
  explain("Drops have one-sided 90% bounds.", [](auto& row) { return evidence_of(row).drop; });
  explain("* On the calibration samples only.",
          [](auto& row) { return drop_cell(row).ends_with('*'); });
  explain("Nt: N threads.", [&](auto& row) { return row.settings.threads != threads; });
  explain("SxB: S concurrent callers with B samples in each call.",
          [](auto& row) { return row.settings.batch > 0; });
  explain("fixed: compiled for the timed shapes.",
          [](auto& row) { return !row.settings.fixed_shapes.empty(); });
  return legend;
}

std::string job_of(const Report& report) {
  const char* noun = report.labelled ? "labelled sample" : "sample";
  std::string job = counted(report.sample_count, report.random_inputs ? "random input" : noun);
  if (!report.calibration.empty() && !report.held_out.empty()) {
    job += strf(" ({} for calibration, {} held out)", report.calibration.size(),
                report.held_out.size());
  }
  if (report.goal != kGoals.front()) job += strf(", for {}", report.goal.name);
  if (report.max_latency) job += strf(" with calls within {:g} ms", *report.max_latency * 1e3);
  if (!report.goal.tunes_load) job += strf(", batch {}", report.batch);
  if (report.new_tokens > 0) job += ", " + counted(report.new_tokens, "new token");
  job += strf(", {}, ", counted(report.candidates.front().settings.threads, "thread"));
  if (!report.max_drop) return job + (report.is_change ? "no budget" : "lossless only");
  return job + strf("{} budget {:g}%", report.metric, 100 * *report.max_drop);
}

// Rounded up to two digits, since a budget just below it would not do.
double budget_for(const Evidence& evidence) {
  const double budget = evidence.drop ? evidence.budget_needed.value_or(evidence.drop->high) : 0;
  if (!(budget > 0)) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(budget)) - 1);
  return unit * std::ceil(budget / unit - 1e-9);
}

Cells offer_cells(const Report& report, size_t index) {
  const Candidate& candidate = report.candidates[index];
  const Evidence evidence = evidence_of(candidate);
  const std::string budget =
      strf("{}{:.3g}%", candidate.verified ? "" : "about ", 100 * budget_for(evidence));
  const std::string samples =
      counted(evidence.samples, evidence.held_out ? "held-out sample" : "calibration sample");
  return {evidence.drop ? budget : "none",
          report.goal.by_size ? size_cell(candidate.bytes) : speedup_cell(candidate),
          cells_of(report, index).mention(),
          candidate.verified ? "verified" : "not verified: from " + samples};
}

Table offers_of(const Report& report) {
  const Candidate& best = report.candidates[report.winner];
  const auto evidence = [&](size_t index) { return evidence_of(report.candidates[index]); };
  std::vector<size_t> shown = front_of(report);
  // The winner's twins are the same model, measured on fewer samples.
  std::erase_if(shown, [&](size_t index) {
    const Candidate& other = report.candidates[index];
    if (other.lossless) return best.lossless;
    return other.name == best.name && other.runtime == best.runtime &&
           other.settings.precision == best.settings.precision &&
           other.outcome != Outcome::rejected;
  });
  if (std::ranges::all_of(shown, [&](size_t index) { return !evidence(index).drop; })) return {};
  shown.insert(shown.begin(), report.winner);
  std::ranges::stable_sort(shown, {}, [&](size_t index) { return budget_for(evidence(index)); });
  Table table{
      {{"Budget", "figure"}, {"Would buy", "figure"}, {"With", "name"}, {"Evidence", "words"}}};
  for (const size_t index : shown)
    table.add_row(offer_cells(report, index), index == report.winner ? "winner" : "");
  return table;
}

}  // namespace

std::string speedup_cell(const Candidate& candidate) {
  return candidate.speedup ? three_digits(candidate.speedup->value) + "x" : "-";
}

CandidateCells cells_of(const Report& report, size_t index) {
  const Candidate& candidate = report.candidates[index];
  const auto rate = report.new_tokens > 0 ? tokens_per_second : samples_per_second;
  const std::string speedup =
      candidate.speedup ? estimate_text(*candidate.speedup, three_digits, 'x') : "-";
  return {.name = candidate.name,
          .runtime = runtime_cell(candidate, report.candidates.front().settings.threads),
          .time = cell_text(candidate.seconds, duration_text),
          .rate = cell_text(rate(report, candidate), rate_text),
          .speedup = index == 0 && candidate.seconds ? "baseline" : speedup,
          .drop = drop_cell(candidate),
          .size = size_cell(candidate.bytes),
          .reason = reason_cell(candidate)};
}

Summary summary_of(const Report& report) {
  Summary summary{.source = report.source,
                  .processor = report.hardware.processor,
                  .job = job_of(report),
                  .tables = {candidates_table(report)},
                  .legend = legend_of(report),
                  .notes = report.notes,
                  .verdict = report.verdict,
                  .next_step = report.next_step};
  if (!report.passed.has_value()) summary.offers = offers_of(report);
  if (!report.ended_early.empty())
    summary.notes.push_back(strf("The search ended early ({}).", report.ended_early));
  return summary;
}

}  // namespace burnish
