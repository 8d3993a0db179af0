#include "burnish/passes/quantize/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace burnish {
namespace {

constexpr int kDroppedBits = 18;
constexpr double kSteps = 255;
// Products of two scales must stay normal floats.
constexpr double kLeastScale = 1e-15;

size_t bin_of(float value) { return std::bit_cast<uint32_t>(value) >> kDroppedBits; }

double middle_of(size_t bin) {
  return std::bit_cast<float>(
      static_cast<uint32_t>(bin << kDroppedBits | 1U << (kDroppedBits - 1)));
}

struct Bin {
  double value;
  double count;
};

double squared_error(const std::vector<Bin>& bins, double low, double high) {
  const double step = (high - low) / kSteps;
  double sum = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = std::max({0.0, low - value, value - high});
    const double rounded = std::abs(value) < step / 2 ? value * value : step * step / 12;
    sum += count * (clipped * clipped + rounded);
  }
  return sum;
}

Grid grid_for(double low, double high) {
  low = std::min(low, 0.0);
  high = std::max(high, 0.0);
  if (low == high) return {};
  const double scale = std::max((high - low) / kSteps, kLeastScale);
  return {static_cast<float>(scale), static_cast<uint8_t>(std::lround(-low / scale))};
}

}  // namespace

void Distribution::add(float least, float greatest, std::span<const float> some, int64_t step) {
  if (!std::isfinite(least) || !std::isfinite(greatest)) return;
  least_ = std::min<double>(least_, least);
  greatest_ = std::max<double>(greatest_, greatest);
  least_sum_ += least;
  greatest_sum_ += greatest;
  calls_ += 1;
  for (float value : some) {
    if (value != 0) histogram_[bin_of(value)] += static_cast<float>(step);
  }
  histogram_[bin_of(least)] += 1;
  histogram_[bin_of(greatest)] += 1;
}

Tensor Distribution::packed() const {
  std::vector<double> state = {least_, greatest_, least_sum_, greatest_sum_, calls_};
  state.insert(state.end(), histogram_.begin(), histogram_.end());
  return Tensor::of<double>({std::ssize(state)}, state);
}

Distribution Distribution::unpacked(const Tensor& state) {
  const std::vector<double> values = state.to_doubles();
  Distribution distribution;
  auto value = values.begin();
  for (double* field : {&distribution.least_, &distribution.greatest_, &distribution.least_sum_,
                        &distribution.greatest_sum_, &distribution.calls_}) {
    *field = *value++;
  }
  distribution.histogram_.assign(value, values.end());
  return distribution;
}

Grid Distribution::grid(RangeRule rule) const {
  if (rule == RangeRule::least_error) return least_error_grid();
  if (rule == RangeRule::extremes) return grid_for(least_, greatest_);
  return grid_for(least_sum_ / calls_, greatest_sum_ / calls_);
}

Grid Distribution::least_error_grid() const {
  std::vector<Bin> bins;
  for (size_t bin = 0; bin < histogram_.size(); ++bin) {
    if (histogram_[bin] == 0 || !std::isfinite(middle_of(bin))) continue;
    bins.push_back({std::clamp(middle_of(bin), least_, greatest_), histogram_[bin]});
  }
  double low = least_;
  double high = greatest_;
  double best = squared_error(bins, low, high);
  // Each end in turn, twice, over shares of its extreme down to a sixteenth.
  for (int pass = 0; pass < 4; ++pass) {
    for (int notch = 0; notch <= 64; ++notch) {
      const double share = std::exp2(-notch / 16.0);
      const double tried_low = pass % 2 == 0 ? low : share * least_;
      const double tried_high = pass % 2 == 0 ? share * greatest_ : high;
      if (const double error = squared_error(bins, tried_low, tried_high); error < best) {
        best = error;
        low = tried_low;
        high = tried_high;
      }
    }
  }
  return grid_for(low, high);
}

}  // namespace burnish
