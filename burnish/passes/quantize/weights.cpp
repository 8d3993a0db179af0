#include "burnish/passes/quantize/weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "burnish/engine/kernels/table.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

constexpr float kLeastWeightScale = 1e-20F;
constexpr int kPairLimit = 128;
// For normal numbers, from 3 bits on: the best step and the error that it leaves.
constexpr std::array kBestSteps = {0.586F, 0.335F, 0.188F, 0.104F};
constexpr std::array kLeastErrors = {0.0374, 0.0115, 0.0035, 0.00104};
constexpr double kInt8Error = 1.3e-4;
// Times that step, for weights with longer tails.
constexpr std::array kStepFactors = {1.05F, 1.25F, 1.6F};

// One output's weights are `channels` runs of `taps` values.
struct Layout {
  size_t channels;
  size_t taps;
  bool paired;  // channels 2i and 2i + 1 are summed in 16 bits
  int limit;    // of one weight
  size_t span;  // so many weights share a 16-bit sum, if that is more than a pair
};

Layout layout_of(const Layer& layer, const Tensor& weight, int span) {
  const Shape& shape = weight.shape();
  const auto channels = static_cast<size_t>(shape[layer.outputs_first ? 1 : 0]);
  const size_t length = weight.size() / static_cast<size_t>(shape[layer.outputs_first ? 0 : 1]);
  // Depthwise kernels widen before they add.
  const bool paired = channels % 4 == 0;
  return {channels, length / channels, paired, paired || layer.is_depthwise ? 127 : 64,
          span > 2 && has_long_spans(layer, weight) ? static_cast<size_t>(span) : 0};
}

// Calls `visit` with the place of each weight that shares its sum with this one, itself included.
template <typename Visit>
void each_in_span(size_t place, const Layout& layout, const Visit& visit) {
  const size_t channel = place / layout.taps;
  const size_t first = (channel & ~(2 * layout.span - 1)) + (channel & 2);
  for (size_t k = 0; k < layout.span; ++k) {
    const size_t own = first + k / 2 * 4 + k % 2;
    if (own < layout.channels) visit(place + (own - channel) * layout.taps);
  }
}

// Calls `visit` with the place of each span's first weight.
template <typename Visit>
void each_span(const Layout& layout, const Visit& visit) {
  for (size_t run = 0; layout.span > 0 && run < layout.channels; run += 2 * layout.span) {
    for (size_t tap = 0; tap < layout.taps; ++tap) {
      visit(run * layout.taps + tap);
      visit((run + 2) * layout.taps + tap);
    }
  }
}

// The sums of a span's positive weights, and of its negative ones' sizes.
template <typename WeightOf>
std::array<float, 2> reach_of(size_t place, const Layout& layout, const WeightOf& weight_of) {
  float sum = 0;
  float sizes = 0;
  each_in_span(place, layout, [&](size_t i) {
    sum += weight_of(i);
    sizes += std::abs(weight_of(i));
  });
  return {(sizes + sum) / 2, (sizes - sum) / 2};
}

// Where rounding took a span past the limit, the closest calls are rounded the other way.
void keep_spans(std::span<const float> exact, std::span<int8_t> rounded, const Layout& layout) {
  each_span(layout, [&](size_t first) {
    const auto reach =
        reach_of(first, layout, [&](size_t i) { return static_cast<float>(rounded[i]); });
    for (const int sign : {1, -1}) {
      for (auto over = static_cast<int>(reach[sign > 0 ? 0 : 1]) - kPairLimit; over > 0; --over) {
        size_t best = first;
        float most = -INFINITY;
        each_in_span(first, layout, [&](size_t i) {
          const float error =
              static_cast<float>(sign) * (static_cast<float>(rounded[i]) - exact[i]);
          if (rounded[i] * sign > 0 && error > most) std::tie(best, most) = std::pair(i, error);
        });
        rounded[best] = static_cast<int8_t>(rounded[best] - sign);
      }
    }
  });
}

size_t partner(size_t i, const Layout& layout) {
  return i / layout.taps % 2 == 0 ? i + layout.taps : i - layout.taps;
}

float scale_of(std::span<const float> row, const Layout& layout) {
  float peak = 0;
  for (float value : row) peak = std::max(peak, std::abs(value));
  for (size_t first = 0; layout.paired && first < row.size(); first += 2 * layout.taps) {
    for (size_t i = first; i < first + layout.taps; ++i) {
      peak = std::max(peak, std::abs(row[i] + row[i + layout.taps]));
    }
  }
  float scale = peak / static_cast<float>(layout.limit);
  each_span(layout, [&](size_t first) {
    const auto reach = reach_of(first, layout, [&](size_t i) { return row[i]; });
    scale = std::max(scale, std::max(reach[0], reach[1]) / kPairLimit);
  });
  return scale;
}

// Neighbouring pixels are alike, so errors that cancel within a channel's taps cancel in the
// output too. This rounds the closest calls the other way until they do.
void balance_taps(std::span<const float> exact, std::span<int8_t> rounded, const Layout& layout) {
  const auto error = [&](size_t i) { return static_cast<float>(rounded[i]) - exact[i]; };
  for (size_t first = 0; first < exact.size(); first += layout.taps) {
    float sum = 0;
    for (size_t i = first; i < first + layout.taps; ++i) sum += error(i);
    const int step = sum > 0 ? -1 : 1;
    for (long left = std::lround(std::abs(sum)); left > 0; --left) {
      size_t best = exact.size();
      float closest = 0;
      for (size_t i = first; i < first + layout.taps; ++i) {
        const int moved = rounded[i] + step;
        const int beside = layout.paired ? rounded[partner(i, layout)] : 0;
        const float gain = -error(i) * static_cast<float>(step);
        if (gain <= closest || std::abs(moved) > layout.limit) continue;
        if (std::abs(moved + beside) > kPairLimit) continue;
        best = i;
        closest = gain;
      }
      if (best == exact.size()) break;
      rounded[best] = static_cast<int8_t>(rounded[best] + step);
    }
  }
}

// With H = L L', the error is |L' e|^2, whose term i is L[i,i] e[i] + the sum of L[j,i] e[j] over
// j > i. So the inputs are rounded from the last to the first, each towards making its term zero.
// `exact` has a row for each input. `round(input, first, wanted)` rounds the weights of some
// outputs from `first` on, in place; it is called for other outputs at the same time.
template <typename Round>
void round_with_feedback(const Matrix& exact, const Matrix& factor, const Round& round) {
  constexpr size_t kInputsAtOnce = 8;
  const engine::FloatKernels& kernels = *engine::best_kernel_set().floats;
  const size_t panel = kernels.panel;
  const size_t depth = exact.rows;
  const Matrix upper = transposed(factor);
  const auto round_panel = [&](size_t column, size_t width) {
    Matrix errors(depth + 1, panel);
    Matrix owed(kInputsAtOnce, panel);
    for (size_t end = depth, first = 0; end > 0; end = first) {
      first = end - std::min(end, kInputsAtOnce);
      kernels.product({upper.row(first).data() + end, depth, 1, end - first, depth - end,
                       errors.row(end).data(), panel, panel, owed.values.data(), panel});
      for (size_t i = end; i-- > first;) {
        const auto wanted = owed.row(i - first).first(width);
        const float* weights = &exact.row(i)[column];
        const float inverse = 1 / upper(i, i);
        for (size_t k = 0; k < width; ++k) wanted[k] = weights[k] + wanted[k] * inverse;
        round(i, column, wanted);
        float* __restrict own = errors.row(i).data();
        for (size_t k = 0; k < width; ++k) own[k] = weights[k] - wanted[k];
        for (size_t j = first; j < i; ++j) {
          const float share = upper(j, i);
          float* __restrict later = owed.row(j - first).data();
          for (size_t k = 0; k < width; ++k) later[k] += share * own[k];
        }
      }
    }
  };
  in_blocks(exact.columns, static_cast<double>(exact.values.size() * depth), round_panel, panel);
}

// With a row for each input, and zeros for what is not finite.
Matrix by_input(const Layer& layer, const Tensor& weight) {
  Matrix matrix(
      layer.outputs_first
          ? transposed(weight.reshaped(
                {weight.shape()[0], static_cast<int64_t>(weight.size()) / weight.shape()[0]}))
          : weight);
  for (float& value : matrix.values) value = std::abs(value) < INFINITY ? value : 0;
  return matrix;
}

void divide_columns(Matrix& matrix, std::span<const float> by) {
  for (size_t i = 0; i < matrix.rows; ++i)
    std::ranges::transform(matrix.row(i), by, matrix.row(i).begin(), std::divides());
}

// Adding and taking off this much rounds a small float, in a loop that can be vectorized.
float nearest_within(float value, float half) {
  constexpr float kRounder = 12582912;
  const float low = value > -half ? value : -half;
  return (low < half - 1 ? low : half - 1) + kRounder - kRounder;
}

// For each column: the best of a few steps, none of which is longer than its largest weight needs.
std::vector<float> low_bit_scales(const Matrix& exact, int bits) {
  const auto half = static_cast<float>(1 << (bits - 1));
  std::vector<float> squares(exact.columns);
  std::vector<float> peaks(exact.columns);
  for (size_t i = 0; i < exact.rows; ++i) {
    const float* row = exact.row(i).data();
    for (size_t k = 0; k < exact.columns; ++k) {
      squares[k] += row[k] * row[k];
      peaks[k] = std::abs(row[k]) > peaks[k] ? std::abs(row[k]) : peaks[k];
    }
  }
  std::vector<float> best(exact.columns, kLeastWeightScale);
  std::vector<float> least(exact.columns, INFINITY);
  for (const float factor : kStepFactors) {
    std::vector<float> steps(exact.columns);
    std::vector<float> errors(exact.columns);
    for (size_t k = 0; k < exact.columns; ++k) {
      const float spread = std::sqrt(squares[k] / static_cast<float>(exact.rows));
      steps[k] = std::max(kLeastWeightScale, std::min(factor * kBestSteps.at(bits - 3) * spread,
                                                      peaks[k] / (half - 1)));
    }
    for (size_t i = 0; i < exact.rows; ++i) {
      const float* row = exact.row(i).data();
      for (size_t k = 0; k < exact.columns; ++k) {
        const float error = row[k] - steps[k] * nearest_within(row[k] / steps[k], half);
        errors[k] += error * error;
      }
    }
    for (size_t k = 0; k < exact.columns; ++k) {
      if (errors[k] < least[k]) std::tie(best[k], least[k]) = std::pair(steps[k], errors[k]);
    }
  }
  return best;
}

}  // namespace

bool has_long_spans(const Layer& layer, const Tensor& weight) {
  if (!layer.is_conv) return !layer.is_recurrent;
  const Shape& shape = weight.shape();
  return shape[1] % (std::cmp_equal(weight.size(), shape[0] * shape[1]) ? 4 : 16) == 0;
}

Int8Weights quantize_weights(const Layer& layer, const Tensor& weight,
                             std::span<const double> input_means,
                             std::span<const float> least_scales, int span) {
  const Shape& shape = weight.shape();
  const auto outputs = static_cast<size_t>(shape[layer.outputs_first ? 0 : 1]);
  const size_t length = weight.size() / outputs;
  const Layout layout = layout_of(layer, weight, span);
  const size_t channels = layout.channels;
  const size_t outputs_per_group = outputs / (input_means.size() / channels);

  const Tensor aligned = weight.aligned();
  const auto floats = aligned.values<float>();
  Int8Weights result{.values = Tensor::uninitialized(DType::i8, shape), .span = span};
  auto* values = static_cast<int8_t*>(result.values.mutable_data());
  std::vector<float> row(length);
  std::vector<int8_t> rounded(length);
  for (size_t output = 0; output < outputs; ++output) {
    const size_t first = layer.outputs_first ? output * length : output;
    const size_t stride = layer.outputs_first ? 1 : outputs;
    for (size_t i = 0; i < length; ++i) {
      const float value = floats[first + i * stride];
      row[i] = std::isfinite(value) ? value : 0;
    }
    const float scale = std::max({scale_of(row, layout), kLeastWeightScale,
                                  least_scales.empty() ? 0 : least_scales[output]});
    for (size_t i = 0; i < length; ++i) {
      row[i] /= scale;
      rounded[i] = static_cast<int8_t>(std::rint(row[i]));
    }
    if (layout.taps > 1) balance_taps(row, rounded, layout);
    keep_spans(row, rounded, layout);

    const auto means = input_means.subspan(output / outputs_per_group * channels, channels);
    double shift = 0;
    for (size_t channel = 0, i = 0; channel < channels; ++channel) {
      for (const size_t end = i + layout.taps; i < end; ++i) {
        values[first + i * stride] = rounded[i];
        shift += (row[i] - static_cast<float>(rounded[i])) * means[channel];
      }
    }
    result.scales.push_back(scale);
    result.correction.push_back(shift * scale);
  }
  return result;
}

Int8Weights compensated(const Layer& layer, const Tensor& weight, Int8Weights rounded,
                        const Matrix& factor, std::span<const double> input_means) {
  const Layout layout = layout_of(layer, weight, rounded.span);
  Matrix exact = by_input(layer, weight);
  divide_columns(exact, rounded.scales);
  const auto limit = static_cast<float>(layout.limit);
  const auto pair_limit = static_cast<float>(kPairLimit);
  Matrix steps(exact.rows, exact.columns);
  std::ranges::fill(rounded.correction, 0);
  round_with_feedback(exact, factor, [&](size_t i, size_t first, std::span<float> wanted) {
    const size_t other = layout.paired ? std::max(i, partner(i, layout)) : i;
    for (size_t k = first; k < first + wanted.size(); ++k) {
      const float beside = steps(other, k);
      const std::array<float, 2> used =
          layout.span > 0 ? reach_of(i, layout, [&](size_t j) { return steps(j, k); })
                          : std::array{beside, -beside};
      steps(i, k) = wanted[k - first] =
          std::clamp(std::rint(wanted[k - first]), -std::min(limit, pair_limit - used[1]),
                     std::min(limit, pair_limit - used[0]));
      rounded.correction[k] +=
          (exact(i, k) - steps(i, k)) * rounded.scales[k] * input_means[i / layout.taps];
    }
  });
  if (layer.outputs_first) steps = transposed(steps);
  rounded.values = Tensor::of(weight.shape(), steps.values).cast(DType::i8);
  return rounded;
}

Int8Weights low_bit_weights(const Layer& layer, const Tensor& weight, int bits,
                            const Matrix& factor) {
  Matrix exact = by_input(layer, weight);
  Int8Weights result{Tensor::uninitialized(DType::i8, {static_cast<int64_t>(exact.rows),
                                                       static_cast<int64_t>(exact.columns)}),
                     low_bit_scales(exact, bits), std::vector<double>(exact.columns)};
  divide_columns(exact, result.scales);
  const auto half = static_cast<float>(1 << (bits - 1));
  auto* levels = static_cast<int8_t*>(result.values.mutable_data());
  const auto round = [&](size_t i, size_t first, std::span<float> wanted) {
    for (float& value : wanted) value = nearest_within(value, half);
    std::ranges::transform(wanted, levels + i * exact.columns + first,
                           [](float level) { return static_cast<int8_t>(level); });
  };
  if (factor.rows > 0) round_with_feedback(exact, factor, round);
  for (size_t i = 0; factor.rows == 0 && i < exact.rows; ++i) round(i, 0, exact.row(i));
  if (layer.outputs_first) result.values = transposed(result.values);
  return result;
}

double rounding_noise(int bits) { return bits == 8 ? kInt8Error : kLeastErrors.at(bits - 3); }

}  // namespace burnish
