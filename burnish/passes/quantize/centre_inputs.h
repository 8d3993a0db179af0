#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

// Gives each matrix product inputs with a mean of zero and a like spread, as seen in so many
// calibration calls: x W + b = ((x - mean) / s) (s W) + (b + mean W). A language model has channels
// that are large and nearly constant, which would take up a rounded input's whole range, and
// multiply the weights' rounding errors. Its words' vectors may likewise have much in common: that
// part is taken out of an embedding or a product's weights, and added back in float.
Model centre_inputs(const Model& model, Evaluator& evaluator, size_t calls);

}  // namespace burnish
