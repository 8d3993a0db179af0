#include "burnish/measure/bounds.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "burnish/base/random.h"

namespace burnish {
namespace {

constexpr double kNormalQuantile = 1.2816;  // of 1 - kRisk

double ratio(double value, double weight) { return value == 0 ? 0 : value / weight; }

double quantile(std::vector<double>& values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

Estimate bounded_ratio(const std::vector<Loss>& losses, Loss worst, double risk) {
  Loss total{0, 0};
  for (const Loss& loss : losses) total = {total.value + loss.value, total.weight + loss.weight};
  const double estimate = ratio(total.value, total.weight);

  const size_t draws = std::clamp<size_t>(2'000'000 / (losses.size() + 1), 1000, 4000);
  Random random(1);
  std::vector<double> lows;
  std::vector<double> highs;
  for (size_t draw = 0; draw < draws; ++draw) {
    Loss sum{0, 0};
    for (const Loss& loss : losses) {
      const double share = random.exponential();
      sum = {sum.value + share * loss.value, sum.weight + share * loss.weight};
    }
    const double unseen = unseen_weight(draw, draws);
    const double weight = sum.weight + unseen * worst.weight;
    lows.push_back(ratio(sum.value, weight));
    highs.push_back(ratio(sum.value + unseen * worst.value, weight));
  }
  return bounds_around(estimate, std::move(lows), std::move(highs), risk);
}

double unseen_weight(size_t draw, size_t draws) {
  return -std::log((static_cast<double>(draw) + 0.5) / static_cast<double>(draws));
}

Estimate bounds_around(double value, std::vector<double> lows, std::vector<double> highs,
                       double risk) {
  return {value, std::min(value, quantile(lows, risk)), std::max(value, quantile(highs, 1 - risk))};
}

size_t answers_needed(double budget) {
  return static_cast<size_t>(std::ceil(std::log(kRisk) / std::log1p(-budget)));
}

Estimate mean_with_bounds(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (double value : values) squares += (value - mean) * (value - mean);
  const double margin = kNormalQuantile * std::sqrt(squares / std::max(1.0, count - 1) / count);
  return {mean, mean - margin, mean + margin};
}

Estimate median_with_interval(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t count = values.size();
  // Leave out as many values at each end as Binomial(count, 1/2) allows at 2.5%. Its terms are
  // kept as logarithms, since the first ones underflow.
  size_t left_out = 0;
  double term = -static_cast<double>(count) * std::numbers::ln2;
  for (double tail = std::exp(term); 2 * (left_out + 1) < count; ++left_out) {
    term += std::log(static_cast<double>(count - left_out) / static_cast<double>(left_out + 1));
    tail += std::exp(term);
    if (tail > 0.025) break;
  }
  return {(values[(count - 1) / 2] + values[count / 2]) / 2, values[left_out],
          values[count - 1 - left_out]};
}

}  // namespace burnish
