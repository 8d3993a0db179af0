#include "burnish/report/pareto_front.h"

#include <algorithm>
#include <cmath>

#include "burnish/report/report.h"

namespace burnish {
namespace {

bool is_over_limit(const Result& result, const Candidate& candidate) {
  if (!result.max_latency || !meets_limit(result, result.candidates[result.winner])) return false;
  return (candidate.p90_seconds ? candidate.p90_seconds : candidate.seconds) > result.max_latency;
}

// Minus infinity for a lossless candidate, and NaN if it is unknown or no budget would excuse it.
double drop_of(const Result& result, const Candidate& candidate) {
  if (candidate.outcome == Outcome::failed) return NAN;
  const bool rejected = candidate.outcome == Outcome::rejected;
  const Evidence evidence = evidence_of(candidate);
  if (!evidence.drop) {
    const bool checked = candidate.verified || evidence.samples > 0;
    return candidate.lossless && checked && !rejected ? -INFINITY : NAN;
  }
  // Otherwise it was rejected for something else than its drop.
  const double needed = std::fmax(evidence.drop->high, evidence.budget_needed.value_or(NAN));
  const bool over = !(needed <= result.max_drop);
  return !rejected || over ? evidence.drop->value : NAN;
}

}  // namespace

double goal_cost(const Result& result, const Candidate& candidate) {
  double cost = 1e3 * candidate.seconds.value_or(NAN);
  if (result.goal.by_size) cost = static_cast<double>(candidate.bytes);
  if (result.goal.tunes_load) cost = 1e3 / samples_per_second(result, candidate).value_or(NAN);
  return cost > 0 && std::isfinite(cost) ? cost : NAN;
}

std::vector<size_t> front_of(const Result& result) {
  std::vector<std::tuple<double, double, size_t>> points;
  for (size_t index = 0; index < result.candidates.size(); ++index) {
    const Candidate& candidate = result.candidates[index];
    const double drop = drop_of(result, candidate);
    const double cost = goal_cost(result, candidate);
    if (std::isnan(drop) || std::isnan(cost) || is_over_limit(result, candidate)) continue;
    points.emplace_back(drop, cost, index);
  }
  std::ranges::sort(points);
  std::vector<size_t> front;
  double least = INFINITY;
  for (const auto& [drop, cost, index] : points) {
    if (cost < least) front.push_back(index);
    least = std::min(least, cost);
  }
  return front;
}

}  // namespace burnish
