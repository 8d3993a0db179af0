#include "burnish/measure/gate.h"

#include <algorithm>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/measure/changes.h"

namespace burnish {
namespace {

// A handful of calls cannot bound a drop. They fail a candidate when they are over the budget and
// this many times further off than its worst ordinary call.
constexpr double kOutlierFactor = 5;
constexpr size_t kLeastSamplesForBound = 16;
constexpr size_t kMostKeptBytes = size_t{8} << 20;
constexpr double kRoundingTolerances = 30;

}  // namespace

// One pass over some calls.
struct Gate::Sitting {
  Difference worst;
  Reading reading;
  size_t samples = 0;
  std::vector<double> errors;
  std::vector<SampleChange> most_changed;
  std::vector<TensorMap> first_outputs;
  size_t first_bytes = 0;
  std::shared_ptr<Spool> outputs;
  std::shared_ptr<Spool> expected;
};

void Gate::allow_rounding(bool allowed) {
  if (std::exchange(rules_.nothing_is_exact, allowed) == allowed) return;
  const double factor = allowed ? kRoundingTolerances : 1 / kRoundingTolerances;
  rules_.tolerance = {factor * rules_.tolerance.atol, factor * rules_.tolerance.rtol};
}

bool Gate::is_metered(const Exam& exam, bool lossless) const {
  return !lossless || (exam.held_out && rules_.nothing_is_exact);
}

Gate::Sitting Gate::sit(Session& candidate, const Exam& exam, const Calls& calls, bool lossless,
                        const std::string& step, bool keep_outputs) {
  Sitting sitting;
  if (keep_outputs) {
    sitting.outputs = std::make_shared<Spool>();
    sitting.expected = std::make_shared<Spool>();
  }
  const bool metered = is_metered(exam, lossless);
  Tally tally(rules_.metric, reference_.data(), exam.loses);
  const size_t streams = candidate.streams();
  std::vector<TensorMap> answers;  // of the calls that ran together
  const auto run = [&](size_t i) {
    if (!sitting.worst.fault.empty()) return;
    if (i % streams == 0) {
      std::vector<TensorMap> feeds;
      for (size_t k = i; k < std::min(i + streams, calls.size()); ++k) {
        feeds.push_back(reference_.data().feed(calls[k]));
      }
      answers = candidate.run_together(feeds);
    }
    const TensorMap& outputs = answers.at(i % streams);
    const TensorMap expected = reference_.outputs(calls[i]);
    const Difference difference = lossless ? compare(outputs, expected, rules_.tolerance)
                                           : compare(outputs, expected, rules_.metric);
    sitting.worst = {difference.fault, std::max(sitting.worst.largest, difference.largest),
                     std::max(sitting.worst.rms, difference.rms)};
    sitting.samples += calls[i].samples.size();
    sitting.errors.push_back(difference.rms);
    if (metered && difference.fault.empty()) tally.add(outputs, expected, calls[i]);
    if (exam.held_out && difference.fault.empty()) {
      keep_most_changed(sitting.most_changed, outputs, expected, calls[i], rules_.metric,
                        reference_.data());
    }
    if (!lossless && sitting.first_bytes < kMostKeptBytes) {
      sitting.first_outputs.push_back(outputs);
      for (const auto& [name, tensor] : outputs) sitting.first_bytes += tensor.bytes().size();
    }
    if (keep_outputs) {
      sitting.outputs->append(outputs);
      sitting.expected->append(expected);
    }
  };
  watch_.each(step, calls.size(), run);
  candidate.pause();
  if (metered && sitting.worst.fault.empty()) {
    sitting.reading = tally.read(rules_.budget, rules_.held_out);
  }
  return sitting;
}

Judgement Gate::judge(Session& candidate, const Exam& exam, bool lossless,
                      const std::string& step) {
  candidate.pause();
  for (const Calls* calls :
       {&exam.calls, &exam.other_batch, &exam.extremes, &exam.unseen, &exam.verified}) {
    reference_.compute(*calls);
  }
  const bool asks_user = exam.held_out && rules_.verify;
  const Sitting main =
      sit(candidate, exam, exam.calls, lossless, step, asks_user && exam.verified.empty());
  const Reading& reading = main.reading;
  Judgement judgement{
      {main.samples, exam.held_out, std::nullopt, main.worst.largest, reading.changed_answers,
       reading.figures, reading.labelled_drop, reading.source_accuracy},
      !main.worst.fault.empty(),
      main.worst.fault,
      reading.distance,
      reading.forecast,
      reading.smooth_drop,
      main.errors};
  if (judgement.broken) return judgement;
  judgement.outputs = main.first_outputs;
  judgement.evidence.answers = reading.answers;
  judgement.evidence.most_changed = main.most_changed;
  const auto fail = [&](const std::string& fault) {
    if (judgement.fault.empty()) judgement.fault = fault;
  };
  if (is_metered(exam, lossless)) {
    judgement.evidence.drop = reading.drop;
    if (reading.drop.value > rules_.budget) fail("over the budget");
    fail(reading.veto);
    if (exam.held_out && reading.drop.high > rules_.budget)
      fail("could be over the budget on new data");
  }

  std::vector<std::pair<std::string, Calls>> others;
  if (!exam.other_batch.empty()) {
    others.emplace_back(strf("at batch {}", exam.other_batch.front().rows), exam.other_batch);
  }
  Calls singles = exam.extremes;
  if (lossless) singles.insert(singles.end(), exam.unseen.begin(), exam.unseen.end());
  for (const Call& call : singles) {
    others.emplace_back("at " + describe_shapes(reference_.data().shapes(call)), Calls{call});
  }
  for (const auto& [where, calls] : others) {
    Sitting other;
    try {
      other = sit(candidate, exam, calls, lossless, "", false);
    } catch (const RuntimeFailure& failure) {
      throw RuntimeFailure(strf("{}, {}", where, excuse(failure)));
    }
    const Estimate& drop = other.reading.drop;
    const bool outlier =
        drop.value > rules_.budget && other.worst.rms > kOutlierFactor * main.worst.rms;
    if (!other.worst.fault.empty() || outlier) {
      judgement.broken = true;
      judgement.fault = outlier ? strf("{}, the drop is {}", where, percent(drop.value))
                                : strf("{}, {}", where, other.worst.fault);
      return judgement;
    }
    if (other.samples < kLeastSamplesForBound) continue;
    if (drop.low > rules_.budget) fail(strf("{}, the drop is {}", where, percent(drop.value)));
    // So few labels would veto by chance.
    const bool vetoed = !other.reading.veto.empty() && !other.reading.labelled_drop;
    if (vetoed) fail(strf("{}, {}", where, other.reading.veto));
    judgement.forecast.bound =
        std::max(judgement.forecast.bound, vetoed ? other.reading.forecast.bound : drop.low);
  }

  if (!asks_user || !judgement.fault.empty()) return judgement;
  const Sitting shown =
      main.outputs ? main : sit(candidate, exam, exam.verified, lossless, "", true);
  fail(shown.worst.fault);
  if (judgement.fault.empty() && !rules_.verify(shown.outputs, shown.expected)) {
    fail("your verify function rejects it");
  }
  return judgement;
}

}  // namespace burnish
