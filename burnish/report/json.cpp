#include "burnish/report/json.h"

#include <algorithm>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

void list_fields(const Fields& field, Estimate& estimate) {
  field("value", estimate.value);
  field("low", estimate.low);
  field("high", estimate.high);
}

void list_fields(const Fields& field, Figure& figure) {
  field("name", figure.name);
  field("share", figure.share);
}

void list_fields(const Fields& field, SampleChange& change) {
  field("sample", change.sample);
  field("change", change.change);
  field.if_present()("other_answer", change.other_answer);
  if (field.to) field.to->update({{"from", nullptr}, {"to", nullptr}});
}

void list_fields(const Fields& field, Candidate& candidate) {
  const Fields later = field.if_present();
  field("name", candidate.name);
  field("runtime", candidate.runtime);
  field("settings", candidate.settings);
  field("lossless", candidate.lossless);
  bool structural = !candidate.lossless && candidate.loses == Loses::structure;
  // The first reports tell it only by the name.
  for (const char* step : {", pruned ", ", merged "})
    structural = structural || (field.reading() && candidate.name.find(step) != std::string::npos);
  later("changes_structure", structural);
  candidate.loses = structural ? Loses::structure : Loses::precision;
  field("outcome", candidate.outcome);
  field("reason", candidate.reason);
  field.milliseconds("milliseconds", candidate.seconds);
  later.milliseconds("p90_milliseconds", candidate.p90_seconds);
  later.milliseconds("first_token_milliseconds", candidate.first_token_seconds);
  field.nullable("speedup", candidate.speedup);
  field("bytes", candidate.bytes);
  later.nullable("hash", candidate.hash);
  field.nullable("integer_share", candidate.integer_share);
  later("verified", candidate.verified);
  field("float_layers", candidate.float_layers);

  Evidence evidence = evidence_of(candidate);
  if (!candidate.evidence) evidence.largest_difference = NAN;
  field.nullable("drop", evidence.drop);
  later.nullable("budget_needed", evidence.budget_needed);
  field("samples", evidence.samples);
  field("held_out", evidence.held_out);
  field("largest_difference", evidence.largest_difference);
  field.nullable("changed_answers", evidence.changed_answers);
  later("answers", evidence.answers);
  later("kept", evidence.kept);
  field.nullable("labelled_drop", evidence.labelled_drop);
  field.nullable("source_accuracy", evidence.source_accuracy);
  later("most_changed", evidence.most_changed);
  if (evidence.samples > 0 || evidence.drop || !std::isnan(evidence.largest_difference))
    candidate.evidence = std::move(evidence);
}

void list_fields(const Fields& field, Latency& latency) {
  field("batch", latency.batch);
  field("calls", latency.calls);
  field.milliseconds("p50", latency.p50);
  field.milliseconds("p90", latency.p90);
  field.milliseconds("p99", latency.p99);
  field("samples_per_second", latency.samples_per_second);
}

void list_fields(const Fields& field, Serving& serving) {
  field("candidate", serving.candidate);
  field.nullable("load_seconds", serving.load_seconds);
  field.nullable("peak_bytes", serving.peak_bytes);
  field("batches", serving.batches);
}

void list_fields(const Fields& field, LayerProfile& layer) {
  field.milliseconds("milliseconds", layer.seconds);
  field("kernel", layer.kernel);
  int64_t multiplications = std::llround(layer.multiplications);
  field("multiplications", multiplications);
  layer.multiplications = static_cast<double>(multiplications);
  field.nullable("left_bits", layer.left_bits);
  field.nullable("right_bits", layer.right_bits);
  field("weight_bytes", layer.weight_bytes);
}

void list_fields(const Fields& field, LayerPair& pair) {
  field("name", pair.name);
  field("op", pair.op);
  field("change", pair.change);
  field.nullable("before", pair.before);
  field.nullable("after", pair.after);
}

void list_fields(const Fields& field, ProfileTotals& totals) {
  field("candidate", totals.candidate);
  field.milliseconds("milliseconds", totals.seconds);
  field("multiplications", totals.multiplications);
  field.milliseconds("ceiling_milliseconds", totals.ceiling_seconds);
  field("ceilings", totals.ceilings);
  field.if_present()("uncounted", totals.uncounted);
}

void list_fields(const Fields& field, ProfileComparison& profile) {
  field.nullable("before", profile.before);
  field.nullable("after", profile.after);
  field("layers", profile.layers);
}

namespace {

// A package that a later version made for a goal of its own still runs.
constexpr Goal kUnknownGoal = {.name = "(unknown)", .better = "faster", .cost = "Time of a call"};

void list_goal(const Fields& later, Report& report) {
  std::string name(report.goal.name);
  later("goal", name);
  const auto* row = std::ranges::find(kGoals, name, &Goal::name);
  report.goal = row == kGoals.end() ? kUnknownGoal : *row;

  Json limit;
  if (report.max_latency) {
    limit = {{"milliseconds", *report.max_latency * 1e3},
             {"met", meets_limit(report, report.candidates.at(report.winner))}};
  }
  later("latency_limit", limit);
  if (!limit.is_null()) Fields{.from = &limit}.milliseconds("milliseconds", report.max_latency);
}

void list_gate(const Fields& field, Report& report) {
  field("metric", report.metric);
  field("metric_detail", report.metric_detail);
  field.nullable("max_drop", report.max_drop);
  field.nullable("temperature", report.temperature);
  field("atol", report.atol);
  field("rtol", report.rtol);
  field("batches_checked", report.batches_checked);
}

void list_samples(const Fields& field, Report& report) {
  field("count", report.sample_count);
  field.if_present()("copies", report.copies);
  field("random", report.random_inputs);
  field("labelled", report.labelled);
  field("seed", report.seed);
  field("batch", report.batch);
  field("shapes", report.typical_shapes);
  field.if_present().nullable("new_tokens", report.new_tokens);
  field("steering", report.calibration);
  field("held_out", report.held_out);
}

void check_candidates(const Report& report) {
  const auto check = [&](size_t index) {
    if (index >= report.candidates.size())
      throw InputError(strf("the report has no candidate {}", index));
  };
  check(report.winner);
  for (const Shipped& shipped : report.shipped) check(shipped.candidate);
  for (const Serving& serving : report.serving) check(serving.candidate);
  if (report.profile && report.profile->before) check(report.profile->before->candidate);
  if (report.profile && report.profile->after) check(report.profile->after->candidate);
  for (const Candidate& candidate : report.candidates) {
    if (candidate.settings.streams < 1)
      throw InputError(strf("the candidate '{}' has no streams", candidate.name));
  }
}

}  // namespace

void list_report(const Fields& field, Report& report) {
  int schema = kReportSchema;
  field("schema", schema);
  if (schema > kReportSchema) {
    throw Unsupported(strf("the report has schema {}, and this version reads {}.\nUpgrade Burnish.",
                           schema, kReportSchema));
  }
  const Fields later = field.if_present();
  field("burnish", report.version);
  field("source", report.source);
  list_goal(later, report);
  field("verdict", report.verdict);
  field.nullable("next_step", report.next_step);
  field("winner", report.winner);
  std::vector<size_t> shipped;
  for (const Shipped& item : std::exchange(report.shipped, {})) shipped.push_back(item.candidate);
  field("shipped", shipped);
  for (const size_t index : shipped) report.shipped.push_back({index});
  field("candidates", report.candidates);
  list_gate(field.object("gate"), report);
  list_samples(field.object("samples"), report);
  later.nullable("profile", report.profile);
  later.nullable("serving", report.serving);
  field("inputs", report.inputs);
  field("outputs", report.outputs);
  field("hardware", report.hardware);
  later.nullable("machine", report.machine);
  later("cache_hits", report.cache_hits);
  field("runtime_versions", report.runtime_versions);
  field("elapsed", report.elapsed);
  later("noisy", report.noisy);
  later("skipped", report.skipped);
  later.nullable("failure", report.failure);
  field.nullable("ended_early", report.ended_early);
  field("notes", report.notes);
  report.is_change = field.has("gated", report.is_change);
  if (bool gated = report.max_drop.has_value(); report.is_change) field("gated", gated);
  if (!field.has("passed", report.passed.has_value())) return;
  field.nullable("passed", report.passed);
  later("failures", report.failures);
}

void from_json(const Json& json, Report& report) {
  list_report({.from = &json}, report);
  check_candidates(report);
  report.json = json;
  report.prices_structure = std::ranges::all_of(
      json.at("candidates"), [](const Json& row) { return row.contains("changes_structure"); });
}

}  // namespace burnish
