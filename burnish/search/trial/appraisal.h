#pragma once

#include <optional>
#include <vector>

#include "burnish/search/trial/trials.h"

namespace burnish {

// What the calibration set tells of a lossy candidate.
struct Appraisal {
  double bound = 0;       // the gate's upper bound, as forecast
  double margin = 0;      // how many standard deviations that is within the budget
  double damage = 0;      // the metric's smooth measure
  std::string objection;  // the reason, should the margin be hopeless
  Calls calls;            // some that it ran, and its outputs there
  std::vector<TensorMap> outputs;
};

// Whether there is a budget, and samples that could show it held. A note says what is lacking.
bool allows_lossy(Trials& trials);

double margin_of(const Forecast& forecast, double budget);

// On as much of the calibration set as it has time for, or on that exam. Nothing if it is broken.
std::optional<Appraisal> appraise(Trials& trials, Id id);
std::optional<Appraisal> appraise(Trials& trials, Id id, const Exam& exam);

}  // namespace burnish
