#pragma once

#include <span>
#include <vector>

#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/fit/matrix.h"

namespace burnish {

// Symmetric int8 weights with a scale per output.
struct Int8Weights {
  Tensor values;  // of the float constant's shape
  std::vector<float> scales;
  // What to add to each output's bias, so that its mean is what it was in float.
  std::vector<double> correction;
  int span = 2;  // so many of them can share a 16-bit sum
};

// An x86 processor without VNNI adds the products of neighbouring input channels in pairs, in 16
// bits. Keeping each pair of weights of one sign within 128 makes that safe for every input
// (255 * 128 < 2^15), and costs less than a bit. Where the pairing is not certain, every weight
// stays within 64. No scale is below its entry in `least_scales`, if that is given.
//
// With a `span` of 4 or 8, the weights are coarser still if the layer has long spans: the pairs at
// one place in 2 or 4 neighbouring runs of four channels are within 128 together.
Int8Weights quantize_weights(const Layer& layer, const Tensor& weight,
                             std::span<const double> input_means,
                             std::span<const float> least_scales = {}, int span = 2);

// Whether the engine multiplies its channels in such runs.
bool has_long_spans(const Layer& layer, const Tensor& weight);

// Rounds again with the same scales and limits, so that the error of the layer's outputs is small
// instead of each weight's. `factor` is the lower Cholesky factor of the covariance of its inputs,
// which all outputs must share.
Int8Weights compensated(const Layer& layer, const Tensor& weight, Int8Weights rounded,
                        const Matrix& factor, std::span<const double> input_means);

// Weights of a matrix product in 3 to 6 bits, for inputs with a mean of zero. The scales suit
// weights that are spread about normally. `factor` is as above, or empty to round each weight
// alone.
Int8Weights low_bit_weights(const Layer& layer, const Tensor& weight, int bits,
                            const Matrix& factor);
// The mean square of such rounding's error, over that of the weights; also for 8 bits.
double rounding_noise(int bits);

}  // namespace burnish
