#include "burnish/search/trial/held_out_gate.h"

#include <algorithm>

#include "burnish/search/trial/trials.h"

namespace burnish {
namespace {

// A lossless candidate has no drop to bound, so a slow one gets the calls that fit this share of
// the time limit.
constexpr double kLosslessShare = 0.05;
constexpr double kLeastLosslessCalls = 32;

bool has_passed_with_fixed_shapes(const Result& result, const Candidate& candidate) {
  return !candidate.files.empty() &&
         std::ranges::any_of(result.candidates, [&](const Candidate& row) {
           Settings settings = row.settings;
           settings.fixed_shapes.clear();
           return row.verified && row.files == candidate.files &&
                  row.runtime == candidate.runtime && settings == candidate.settings;
         });
}

}  // namespace

HeldOutGate::HeldOutGate(Exam exam) : exam_(std::move(exam)) { exam_.held_out = true; }

double HeldOutGate::share_taken(const Settings& settings, const Dataset& data) const {
  const Exam own =
      settings.batch > 0 ? regrouped(exam_, static_cast<size_t>(settings.batch), data) : exam_;
  return static_cast<double>(sample_count(restricted_to(own, settings, data).calls)) /
         static_cast<double>(sample_count(own.calls));
}

bool HeldOutGate::takes_verified_calls(const Settings& settings, const Dataset& data) const {
  return restricted_to(exam_, settings, data).verified == exam_.verified;
}

void HeldOutGate::check_also(const Calls& calls) {
  exam_.unseen.insert(exam_.unseen.end(), calls.begin(), calls.end());
}

std::optional<Judgement> HeldOutGate::submit(Trials& trials, size_t candidate) {
  const GateRules& rules = trials.testbed().gate->rules();
  const bool has_drop = !trials.row(candidate).lossless || rules.nothing_is_exact;
  if (has_drop && !open_ && !has_passed_with_fixed_shapes(trials.result(), trials.row(candidate))) {
    trials.row(candidate).reason = "not checked: a more accurate one failed";
    return std::nullopt;
  }
  Exam exam = exam_;
  // Where the source has yet to answer, each call costs its time too.
  const double seconds = trials.call_seconds(candidate) +
                         (trials.testbed().unanswered.empty() ? 0 : trials.call_seconds());
  const double affordable = kLosslessShare * trials.job().time_limit / seconds;
  if (!has_drop && !rules.verify && affordable < static_cast<double>(exam.calls.size())) {
    exam.calls.resize(std::min(exam.calls.size(),
                               static_cast<size_t>(std::max(kLeastLosslessCalls, affordable))));
  }
  auto judgement = trials.judge(candidate, exam, "Checking");
  // A crash says nothing about the samples.
  if (has_drop && trials.row(candidate).outcome == Outcome::rejected) open_ = false;
  return judgement;
}

void HeldOutGate::measure(Trials& trials, size_t candidate) {
  open_ = false;
  Exam exam = exam_;
  exam.held_out = false;
  trials.judge(candidate, exam, "Measuring");
  if (auto& evidence = trials.row(candidate).evidence) evidence->held_out = true;
}

}  // namespace burnish
