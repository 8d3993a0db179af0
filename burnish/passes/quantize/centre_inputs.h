#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

// Gives each matrix product inputs with a mean of zero and a like spread, as seen in so many
// calibration calls: x W + b = ((x - mean) / s) (s W) + (b + mean W). A language model has channels
// that are large and nearly constant, which would take up a rounded input's whole range, and
// multiply the weights' rounding errors. Its words' vectors may likewise have much in common: that
// part is taken out of an embedding or a product's weights, and added back in float.
//
// With `rotates`, blocks of the channels are then mixed by Hadamard's matrix H, which spreads what
// outliers are left in the inputs and the weights over their block:
//
//   Reshape(Gemm(Reshape(x, [-1, block]), H, alpha = 1 / sqrt(block)), Shape(x))
Model centre_inputs(const Model& model, Evaluator& evaluator, size_t calls, bool rotates = false);

// The first token's values may be thousands of times the others'. In statistics, a row counts for
// at most this many usual ones, by the sum of its squares against the geometric mean in its call.
inline constexpr float kMostRowEnergy = 8;

}  // namespace burnish
