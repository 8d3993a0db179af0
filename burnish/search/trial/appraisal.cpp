#include "burnish/search/trial/appraisal.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/trial/sample_split.h"

namespace burnish {

bool allows_lossy(Trials& trials) {
  const Job& job = trials.job();
  const Result& result = trials.result();
  const GateRules& rules = trials.testbed().gate->rules();
  if (rules.budget == 0) return false;
  if (job.random_inputs) {
    trials.note(
        "Random inputs cannot show a drop, so nothing lossy was tried. Give "
        "real samples with --data.");
    return false;
  }
  const size_t needed = samples_needed(rules.metric, rules.budget);
  const size_t held_out = job.data.gathered(result.held_out, kItem).size();
  if (held_out >= needed && result.calibration != result.held_out) return true;
  const size_t used = job.data.gathered(result.calibration, kItem).size() + held_out;
  const char* noun = held_out < result.held_out.size() ? "question"
                     : result.copies > 0               ? "distinct sample"
                                                       : "sample";
  trials.note(
      strf("{} cannot show that a drop is within {}, so nothing lossy was tried. That takes at "
           "least {}, and twice as many leave room for a real candidate.",
           counted(result.calibration == result.held_out ? 1 : used, noun), percent(rules.budget),
           samples_for(needed)));
  return false;
}

double margin_of(const Forecast& forecast, double budget) {
  return (budget - forecast.bound) / std::max(forecast.spread, 1e-12);
}

std::optional<Appraisal> appraise(Trials& trials, Id id, const Exam& exam) {
  const auto judgement = trials.in_running(id) ? trials.judge(id, exam, "Trying") : std::nullopt;
  if (!judgement) return std::nullopt;
  return Appraisal{
      .bound = judgement->forecast.bound,
      .margin = margin_of(judgement->forecast, trials.testbed().gate->rules().budget),
      .damage = judgement->distance,
      .objection = judgement->fault.empty() ? "too near the budget to pass" : judgement->fault,
      .calls = trials.exam_for(id, exam).calls,
      .outputs = judgement->outputs};
}

std::optional<Appraisal> appraise(Trials& trials, Id id) {
  Exam exam = trials.testbed().calibration;
  const size_t calls = trials.schedule().appraisal_calls(trials.call_seconds(id));
  if (calls < exam.calls.size()) {
    exam.calls.resize(calls);
    exam.other_batch = trials.testbed().quick.other_batch;
  }
  return appraise(trials, id, exam);
}

}  // namespace burnish
