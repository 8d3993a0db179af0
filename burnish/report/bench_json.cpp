#include "burnish/base/version.h"
#include "burnish/report/bench.h"
#include "burnish/report/json.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

Json bench_row_json(const BenchRow& row, const Result& job) {
  const auto& [median, low, high] = row.seconds;
  Json json = {{"milliseconds", Estimate{1e3 * median, 1e3 * low, 1e3 * high}},
               {"p90_milliseconds", 1e3 * row.latency.p90.value_or(NAN)},
               {"p99_milliseconds", 1e3 * row.latency.p99.value_or(NAN)},
               {"milliseconds_per_sample", 1e3 * median / static_cast<double>(row.batch)},
               {"calls", row.latency.calls},
               {"samples_per_second", row.latency.samples_per_second},
               {"tokens_per_second", or_null(row.tokens_per_second)},
               {"speedup", row.speedup},
               {"host_bytes", or_null(row.host_bytes)},
               {"device_bytes", or_null(row.device_bytes)},
               {"bytes", or_null(row.version.bytes)},
               {"integer_share", or_null(row.version.integer_share)},
               {"accuracy", row.scores ? Json(row.scores->accuracy) : Json()},
               {"f1_micro", row.scores ? Json(row.scores->f1_micro) : Json()},
               {"f1_macro", row.scores ? Json(row.scores->f1_macro) : Json()},
               {"agreement", or_null(row.agreement)},
               {"drop", or_null(row.drop)},
               {"settings", row.version.settings}};
  if (!row.skipped.empty()) {
    for (Json& figure : json) figure = nullptr;
  }
  Json named = {{"technique", row.technique},
                {"name", row.version.name},
                {"runtime", row.version.runtime},
                {"batch", row.batch},
                {"skipped", or_null(without_paths(row.skipped, job))}};
  named.update(json);
  return named;
}

}  // namespace

Json bench_json(const BenchResult& bench) {
  const Result& job = bench.job;
  Json rows = Json::array();
  for (const BenchRow& row : bench.rows) rows.push_back(bench_row_json(row, job));
  Json notes = Json::array();
  for (const std::string& note : job.notes) notes.push_back(without_paths(note, job));
  const Json json = {{"schema", kReportSchema},
                     {"burnish", kVersion},
                     {"source", job.source},
                     {"rows", rows},
                     {"metric", job.metric},
                     {"passes", bench.passes},
                     {"threads", job.candidates.front().settings.threads},
                     {"samples",
                      {{"count", job.sample_count},
                       {"random", job.random_inputs},
                       {"seed", job.seed},
                       {"scored", job.held_out},
                       {"calibration", job.calibration}}},
                     {"hardware", job.hardware},
                     {"runtime_versions", job.runtime_versions},
                     {"elapsed", job.elapsed},
                     {"notes", notes}};
  return sanitized(json, valid_utf8);
}

}  // namespace burnish
