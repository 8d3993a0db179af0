#include "burnish/search/damage_forecast.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr double kFirstFactor = 1.0 / 64;
constexpr double kFactorStep = 1.3;
constexpr int kMostPoints = 44;
// At the lowest margin that is still gated, the worst slice is just within the budget.
constexpr double kSliceRoom = 1.2;
constexpr double kSliceSpread = 0.1;
constexpr double kLowestMargin = -6;

// Probabilities move by ratios, so that they stay probabilities.
Tensor amplified(const Tensor& output, const Tensor& expected, double factor) {
  if (!is_float(output.dtype()) || output.shape() != expected.shape()) return output;
  std::vector<double> values = output.to_doubles();
  const std::vector<double> from = expected.to_doubles();
  const auto is_probability = [](double value) { return value >= 0 && value <= 1; };
  const bool by_ratio =
      std::ranges::all_of(values, is_probability) && std::ranges::all_of(from, is_probability);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == from[i] || !std::isfinite(values[i] - from[i])) continue;
    values[i] = by_ratio && from[i] > 0
                    ? std::min(1.0, from[i] * std::pow(values[i] / from[i], factor))
                    : std::lerp(from[i], values[i], factor);
  }
  return Tensor::of(output.shape(), values).cast(output.dtype());
}

}  // namespace

double structure_margin(const Reading& reading, double budget) {
  const double slice = reading.worst_slice;
  return std::min(margin_of(reading.forecast, budget),
                  margin_of({kSliceRoom * slice, kSliceSpread * slice}, budget));
}

DamageForecast::DamageForecast(const Study& study, const Appraisal& pilot) {
  double factor = kFirstFactor;
  for (int point = 0; point < kMostPoints; ++point, factor *= kFactorStep) {
    std::vector<TensorMap> moved = pilot.outputs;
    for (size_t i = 0; i < moved.size(); ++i) {
      const TensorMap expected = study.reference.outputs(pilot.calls[i]);
      for (auto& [name, tensor] : moved[i]) tensor = amplified(tensor, expected.at(name), factor);
    }
    const Reading reading = study.read(pilot.calls, moved);
    if (!std::isfinite(reading.distance)) break;
    points_.push_back({reading.distance, structure_margin(reading, study.gate.rules().budget)});
    // More damage is never safer.
    if (point > 0)
      points_.back().margin = std::min(points_.back().margin, points_.end()[-2].margin);
    if (points_.back().margin < kLowestMargin) break;
    study.watch.check();
  }
}

double DamageForecast::damage_at(double margin) const {
  const auto beyond =
      std::ranges::find_if(points_, [&](const Point& point) { return point.margin < margin; });
  if (beyond == points_.begin()) return 0;
  const Point& within = *(beyond - 1);
  if (beyond == points_.end()) return within.damage;
  return std::lerp(within.damage, beyond->damage,
                   (within.margin - margin) / (within.margin - beyond->margin));
}

double DamageForecast::margin_at(double damage) const {
  const auto beyond =
      std::ranges::find_if(points_, [&](const Point& point) { return point.damage > damage; });
  if (beyond == points_.end()) return kLowestMargin;
  if (beyond == points_.begin()) return beyond->margin;
  const Point& within = *(beyond - 1);
  return std::lerp(within.margin, beyond->margin,
                   (damage - within.damage) / (beyond->damage - within.damage));
}

}  // namespace burnish
