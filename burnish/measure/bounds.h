#pragma once

#include <vector>

#include "burnish/measure/evidence.h"

namespace burnish {

// The share of runs in which each one-sided bound may be wrong.
inline constexpr double kRisk = 0.1;
// A smooth loss has no natural limit, so the unseen sample is twice as bad as the worst one seen.
inline constexpr double kUnseenFactor = 2;

// One sample's terms in a ratio of sums. For a plain mean the weight is 1.
struct Loss {
  double value = 0;
  double weight = 1;
};

// sum(value) / sum(weight), with bounds from the Bayesian bootstrap. The upper bound adds one
// unseen sample as bad as `worst` (Gaffke's bound), so it stays above zero when nothing changed;
// on losses of 0 or 1 it is the Clopper-Pearson bound.
Estimate bounded_ratio(const std::vector<Loss>& losses, Loss worst, double risk = kRisk);

// Of the unseen sample in one of the bootstrap's draws. It decides the tail, so it is spread evenly
// instead of drawn.
double unseen_weight(size_t draw, size_t draws);
// From the draws without that sample's loss, and with it.
Estimate bounds_around(double value, std::vector<double> lows, std::vector<double> highs,
                       double risk = kRisk);

// The least number of unchanged answers that puts that upper bound within `budget`.
size_t answers_needed(double budget);

// The mean, with one-sided normal bounds.
Estimate mean_with_bounds(const std::vector<double>& values);

// The median, with a distribution-free 95% interval.
Estimate median_with_interval(std::vector<double> values);

}  // namespace burnish
