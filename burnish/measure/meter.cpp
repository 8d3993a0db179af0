#include "burnish/measure/meter.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

// A slice with fewer values that are not zero says too little about its own scale.
constexpr size_t kLeastSliceValues = 32;
// Along a longer axis, neighbouring positions share a slice.
constexpr int64_t kMostSlices = 1 << 16;

Forecast forecast_smooth(const Estimate& drop) {
  return {drop.high, std::max((drop.high - drop.low) / 2.5, 0.02 * drop.value)};
}

// One slice may be this far off before it counts as ruined.
double ruin_threshold(double budget) { return std::max(budget, std::clamp(4 * budget, 0.05, 0.5)); }

class ErrorMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    std::vector<double> errors = output.to_doubles();
    std::vector<double> energies = expected.to_doubles();
    Loss loss{0, 0};
    for (size_t i = 0; i < errors.size(); ++i) {
      const bool counts = !is_fill(errors[i], energies[i]);
      errors[i] = counts ? (errors[i] - energies[i]) * (errors[i] - energies[i]) : 0;
      energies[i] = counts ? energies[i] * energies[i] : 0;
      loss = {loss.value + errors[i], loss.weight + energies[i]};
    }
    if (losses_.empty()) start_slices(expected.shape());
    losses_.push_back(loss);
    add_slices(expected.shape(), errors, energies);
  }

  Reading read(double budget, size_t /*fresh*/) const override {
    Loss worst{0, 0};
    for (const Loss& loss : losses_) {
      worst.value = std::max(worst.value, kUnseenFactor * kUnseenFactor * loss.value);
      worst.weight += loss.weight / static_cast<double>(losses_.size());
    }
    const Estimate squared = bounded_ratio(losses_, worst);
    Reading reading{{std::sqrt(squared.value), std::sqrt(squared.low), std::sqrt(squared.high)}};
    reading.forecast = forecast_smooth(reading.drop);

    const auto [error, place] = worst_slice();
    reading.worst_slice = error;
    const double threshold = ruin_threshold(budget);
    if (error > threshold) reading.veto = strf("is {} off at {}", percent(error), place);
    // On the budget's scale, so that the search avoids ruin as it does from error.
    const double ruin = error / threshold * budget;
    if (ruin > reading.forecast.bound) reading.forecast = {ruin, 0.1 * ruin};
    reading.distance = squared.value + ruin * ruin;
    return reading;
  }

 private:
  struct Slice {
    double error = 0;
    double energy = 0;
    size_t values = 0;
  };

  static int64_t positions_per_slice(int64_t size) {
    return (size + kMostSlices - 1) / kMostSlices;
  }

  void start_slices(const Shape& shape) {
    shape_ = shape;
    for (int64_t size : shape)
      slices_.emplace_back(size > 1 ? static_cast<size_t>(std::min(size, kMostSlices)) : 0);
  }

  void add_slices(const Shape& shape, const std::vector<double>& errors,
                  const std::vector<double>& energies) {
    if (shape.size() != slices_.size()) slices_.clear();
    size_t inner = errors.size();
    for (size_t axis = 0; axis < slices_.size() && inner > 0; ++axis) {
      auto& slices = slices_[axis];
      inner /= static_cast<size_t>(shape[axis]);
      // Positions along an axis whose size varies have no meaning of their own.
      if (shape[axis] != shape_[axis]) slices.clear();
      const int64_t shared = positions_per_slice(shape[axis]);
      for (size_t i = 0; !slices.empty() && i < errors.size();) {
        for (int64_t position = 0; position < shape[axis]; ++position) {
          Slice& slice = slices[static_cast<size_t>(shared == 1 ? position : position / shared)];
          for (const size_t end = i + inner; i < end; ++i) {
            slice.error += errors[i];
            slice.energy += energies[i];
            slice.values += energies[i] > 0 ? 1 : 0;
          }
        }
      }
    }
  }

  std::pair<double, std::string> worst_slice() const {
    std::pair<double, std::string> worst;
    const size_t least = std::min(kLeastSliceValues, losses_.size());
    for (size_t axis = 0; axis < slices_.size(); ++axis) {
      Slice sparse;  // all those with too few values, together
      for (size_t index = 0; index < slices_[axis].size(); ++index) {
        const Slice& slice = slices_[axis][index];
        if (slice.values < least) {
          sparse = {sparse.error + slice.error, sparse.energy + slice.energy,
                    sparse.values + slice.values};
        } else if (const double error = std::sqrt(slice.error / slice.energy);
                   error > worst.first) {
          const int64_t position = static_cast<int64_t>(index) * positions_per_slice(shape_[axis]);
          worst = {error, strf("index {} of axis {}", position, axis)};
        }
      }
      if (sparse.values < kLeastSliceValues) continue;
      if (const double error = std::sqrt(sparse.error / sparse.energy); error > worst.first)
        worst = {error, strf("the indices of axis {} that are seldom other than zero", axis)};
    }
    return worst;
  }

  Shape shape_;  // of the first sample
  std::vector<Loss> losses_;
  std::vector<std::vector<Slice>> slices_;  // by axis and index; empty for an axis not judged
};

class ChangeMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    double changed = 0;
    if (output != expected) {
      const auto got = output.to_ints();
      const auto want = expected.to_ints();
      for (size_t i = 0; i < want.size(); ++i) changed += got[i] != want[i] ? 1 : 0;
      changed /= static_cast<double>(want.size());
    }
    losses_.push_back(changed);
  }

  Reading read(double /*budget*/, size_t fresh) const override {
    return answers_reading(losses_, fresh);
  }

 private:
  std::vector<double> losses_;
};

class CosineMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    const auto got = output.to_doubles();
    const auto want = expected.to_doubles();
    double dot = 0;
    double got_squares = 0;
    double want_squares = 0;
    for (size_t i = 0; i < want.size(); ++i) {
      if (is_fill(got[i], want[i])) continue;
      dot += got[i] * want[i];
      got_squares += got[i] * got[i];
      want_squares += want[i] * want[i];
    }
    if (got_squares == 0 || want_squares == 0) {
      losses_.push_back(got_squares == want_squares ? 0 : 1);
    } else {
      losses_.push_back(std::max(0.0, 1 - dot / std::sqrt(got_squares) / std::sqrt(want_squares)));
    }
  }

  Reading read(double /*budget*/, size_t /*fresh*/) const override {
    return smooth_reading(losses_);
  }

 private:
  std::vector<double> losses_;
};

}  // namespace

std::unique_ptr<Meter> error_meter() { return std::make_unique<ErrorMeter>(); }
std::unique_ptr<Meter> change_meter() { return std::make_unique<ChangeMeter>(); }
std::unique_ptr<Meter> cosine_meter() { return std::make_unique<CosineMeter>(); }

Reading answers_reading(const std::vector<double>& losses, size_t fresh) {
  std::vector<Loss> terms;
  double squares = 0;
  for (double loss : losses) {
    terms.push_back({loss});
    squares += loss * loss;
  }
  Reading reading{bounded_ratio(terms, {1})};
  const double mean_square = squares / static_cast<double>(losses.size());
  reading.distance = mean_square;
  reading.forecast = forecast_answers(reading.drop.value, mean_square, losses.size(), fresh);
  return reading;
}

Reading smooth_reading(const std::vector<double>& losses) {
  std::vector<Loss> terms;
  Loss worst;
  for (double loss : losses) {
    terms.push_back({loss});
    worst.value = std::max(worst.value, kUnseenFactor * loss);
  }
  Reading reading{bounded_ratio(terms, worst)};
  reading.distance = std::max(0.0, reading.drop.value);
  reading.forecast = forecast_smooth(reading.drop);
  return reading;
}

// The bound's unseen sample adds 1/n to both the mean and the deviation, and 1.3 deviations reach
// the 90th percentile of the skewed sum. Both the fresh samples and those seen are a draw.
Forecast forecast_answers(double mean, double mean_square, size_t seen, size_t fresh) {
  const double unseen = 1 / static_cast<double>(fresh);
  const double variance = std::max(0.0, mean_square - mean * mean);
  return {mean + unseen + 1.3 * std::sqrt(variance * unseen + unseen * unseen),
          1.2 * std::sqrt(variance * (unseen + 1 / static_cast<double>(seen))), mean, variance};
}

std::optional<size_t> samples_to_pass(const Forecast& forecast, double budget) {
  constexpr size_t kMostWorthAsking = 100'000;
  if (!forecast.mean) return std::nullopt;
  const double mean_square = forecast.variance + *forecast.mean * *forecast.mean;
  for (size_t count = answers_needed(budget); count < kMostWorthAsking; count += 1 + count / 8) {
    const Forecast then = forecast_answers(*forecast.mean, mean_square, count, count);
    if (then.bound + then.spread / 2 <= budget) return count;
  }
  return std::nullopt;
}

}  // namespace burnish
