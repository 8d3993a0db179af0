// A Result, and a bench, as JSON.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/file.h"
#include "burnish/base/version.h"
#include "burnish/report/bench.h"
#include "burnish/report/fields.h"
#include "burnish/report/pareto_front.h"
#include "burnish/report/printable.h"
#include "burnish/report/profile.h"
#include "burnish/report/report.h"
#include "burnish/report/verdict.h"

namespace burnish {
namespace {

// A runtime's message may name files. They keep their last part, which tells nothing of the user's
// folders. Nodes have names such as "/layer1/Conv" too, so a path must start in a real folder.
std::string without_paths(std::string text, const Result& result) {
  for (const Candidate& candidate : result.candidates) {
    for (const fs::path& file : candidate.files) {
      if (!file.is_absolute() || !file.parent_path().has_relative_path()) continue;
      const std::string folder = file.parent_path().string() + "/";
      for (size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
        text.erase(at, folder.size());
      }
    }
  }
  constexpr std::string_view kBreaks = " \t\n'\"()[]<>=,;";
  for (size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    if (at > 0 && kBreaks.find(text[at - 1]) == std::string_view::npos) continue;
    const std::string word = text.substr(at, text.find_first_of(kBreaks, at) - at);
    const size_t second = word.find('/', 1);
    std::error_code ignored;
    if (second == std::string::npos || !fs::is_directory(word.substr(0, second), ignored)) continue;
    text.erase(at, word.rfind('/') + 1);
  }
  return text;
}

Json sanitized(const Json& json) {
  if (json.is_string()) return valid_utf8(json.get_ref<const std::string&>());
  if (json.is_number_float() && !std::isfinite(json.get<double>())) return nullptr;
  if (!json.is_structured()) return json;
  Json copy(json.type());
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_array()) {
      copy.push_back(sanitized(*item));
    } else {
      copy[valid_utf8(item.key())] = sanitized(*item);
    }
  }
  return copy;
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::optional<Estimate>& estimate) {
  if (!estimate) return nullptr;
  return {{"value", estimate->value}, {"low", estimate->low}, {"high", estimate->high}};
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

const char* outcome_name(Outcome outcome) {
  switch (outcome) {
    case Outcome::winner:
      return "winner";
    case Outcome::lost:
      return "lost";
    case Outcome::rejected:
      return "rejected";
    case Outcome::failed:
      return "failed";
    case Outcome::untested:
      return "untested";
  }
  throw InternalError("a candidate's outcome has no name.");
}

Json tokens_per_second(const Result& result, const Candidate& candidate) {
  const auto rate = samples_per_second(result, candidate);
  return rate && result.new_tokens > 0 ? Json(*rate * static_cast<double>(result.new_tokens))
                                       : Json();
}

Json candidate_json(const Candidate& candidate, const Result& result) {
  const Evidence evidence = candidate.evidence.value_or(Evidence{});
  Json changes = Json::array();
  for (const SampleChange& item : evidence.most_changed) {
    changes.push_back({{"sample", item.sample},
                       {"change", item.change},
                       {"other_answer", item.other_answer},
                       {"from", nullptr},
                       {"to", nullptr}});
  }
  return {{"name", candidate.name},
          {"runtime", candidate.runtime},
          {"settings", candidate.settings},
          {"lossless", candidate.lossless},
          {"changes_structure", !candidate.lossless && candidate.loses == Loses::structure},
          {"outcome", outcome_name(candidate.outcome)},
          {"reason", without_paths(candidate.reason, result)},
          {"milliseconds", milliseconds(candidate.seconds)},
          {"p90_milliseconds", milliseconds(candidate.p90_seconds)},
          {"samples_per_second", or_null(samples_per_second(result, candidate))},
          {"tokens_per_second", tokens_per_second(result, candidate)},
          {"first_token_milliseconds", milliseconds(candidate.first_token_seconds)},
          {"speedup", or_null(candidate.speedup)},
          {"drop", or_null(evidence.drop)},
          {"budget_needed", or_null(evidence.budget_needed)},
          {"bytes", candidate.bytes},
          {"hash", or_null(candidate.hash)},
          {"integer_share", or_null(candidate.integer_share)},
          {"verified", candidate.verified},
          {"float_layers", candidate.float_layers},
          {"samples", evidence.samples},
          {"held_out", evidence.held_out},
          {"largest_difference", candidate.evidence ? Json(evidence.largest_difference) : Json()},
          {"changed_answers", or_null(evidence.changed_answers)},
          {"labelled_drop", or_null(evidence.labelled_drop)},
          {"source_accuracy", or_null(evidence.source_accuracy)},
          {"most_changed", changes}};
}

Json limit_json(const Result& result) {
  if (!result.max_latency) return nullptr;
  return {{"milliseconds", milliseconds(result.max_latency)},
          {"met", meets_limit(result, result.candidates.at(result.winner))}};
}

Json serving_json(const std::vector<Serving>& serving) {
  Json list;
  for (const Serving& item : serving) {
    Json batches = Json::array();
    for (const Latency& latency : item.batches) {
      batches.push_back({{"batch", latency.batch},
                         {"calls", latency.calls},
                         {"p50", milliseconds(latency.p50)},
                         {"p90", milliseconds(latency.p90)},
                         {"p99", milliseconds(latency.p99)},
                         {"samples_per_second", latency.samples_per_second}});
    }
    list.push_back({{"candidate", item.candidate},
                    {"load_seconds", or_null(item.load_seconds)},
                    {"peak_bytes", or_null(item.peak_bytes)},
                    {"batches", batches}});
  }
  return list;
}

Json sentences(const std::vector<std::string>& texts, const Result& result) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(without_paths(text, result));
  return list;
}

Json result_json(const Result& result, const std::string& verdict, const std::string& next) {
  Json candidates = Json::array();
  for (const Candidate& candidate : result.candidates) {
    candidates.push_back(candidate_json(candidate, result));
  }
  Json shipped = Json::array();
  for (const Shipped& item : result.shipped) shipped.push_back(item.candidate);
  Json json = {{"schema", kReportSchema},
               {"burnish", kVersion},
               {"source", result.source},
               {"goal", result.goal.name},
               {"latency_limit", limit_json(result)},
               {"verdict", verdict},
               {"next_step", or_null(next)},
               {"winner", result.winner},
               {"shipped", shipped},
               {"front", nullptr},
               {"candidates", candidates},
               {"gate",
                {{"metric", result.metric},
                 {"metric_detail", result.metric_detail},
                 {"max_drop", or_null(result.max_drop)},
                 {"temperature", or_null(result.temperature)},
                 {"atol", result.atol},
                 {"rtol", result.rtol},
                 {"batches_checked", result.batches_checked}}},
               {"samples",
                {{"count", result.sample_count},
                 {"copies", result.copies},
                 {"random", result.random_inputs},
                 {"labelled", result.labelled},
                 {"seed", result.seed},
                 {"batch", result.batch},
                 {"shapes", result.typical_shapes},
                 {"new_tokens", result.new_tokens > 0 ? Json(result.new_tokens) : Json()},
                 {"steering", result.calibration},
                 {"held_out", result.held_out}}},
               {"profile", comparison_json(result)},
               {"serving", serving_json(result.serving)},
               {"inputs", result.inputs},
               {"outputs", result.outputs},
               {"hardware", result.hardware},
               {"machine", or_null(result.machine)},
               {"cache_hits", result.cache_hits},
               {"runtime_versions", result.runtime_versions},
               {"elapsed", result.elapsed},
               {"noisy", result.noisy},
               {"skipped", result.skipped},
               {"failure", or_null(without_paths(result.failure, result))},
               {"ended_early", or_null(result.ended_early)},
               {"notes", sentences(result.notes, result)}};
  json = sanitized(json);
  json["front"] = front_of(json);
  return json;
}

Json bench_row_json(const BenchRow& row, const Result& job) {
  const auto known = [](uint64_t bytes) { return bytes > 0 ? Json(bytes) : Json(); };
  const auto& [median, low, high] = row.seconds;
  Json json = {
      {"milliseconds", or_null(std::optional(Estimate{1e3 * median, 1e3 * low, 1e3 * high}))},
      {"p90_milliseconds", milliseconds(row.latency.p90)},
      {"p99_milliseconds", milliseconds(row.latency.p99)},
      {"milliseconds_per_sample", 1e3 * median / static_cast<double>(row.batch)},
      {"calls", row.latency.calls},
      {"samples_per_second", row.latency.samples_per_second},
      {"tokens_per_second", or_null(row.tokens_per_second)},
      {"speedup", or_null(std::optional(row.speedup))},
      {"host_bytes", known(row.host_bytes)},
      {"device_bytes", known(row.device_bytes)},
      {"bytes", known(row.version.bytes)},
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

Json report_json(const Result& result) {
  return result_json(result, verdict(result), next_step(result));
}

Json verification_json(const Result& result, const std::vector<std::string>& failures) {
  Json json =
      result_json(result, without_paths(verification_verdict(result, failures), result), "");
  json["passed"] = failures.empty();
  json["failures"] = sentences(failures, result);
  return sanitized(json);
}

Json change_json(const Result& result, const std::vector<std::string>& failures) {
  Json json = result_json(result, without_paths(change_verdict(result, failures), result), "");
  json["front"] = Json::array();
  json["gated"] = result.max_drop.has_value();
  json["passed"] = failures.empty();
  json["failures"] = sentences(failures, result);
  return sanitized(json);
}

Json bench_json(const BenchResult& bench) {
  const Result& job = bench.job;
  Json rows = Json::array();
  for (const BenchRow& row : bench.rows) rows.push_back(bench_row_json(row, job));
  return sanitized({{"schema", kReportSchema},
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
                    {"notes", sentences(job.notes, job)}});
}

}  // namespace burnish
