#pragma once

#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/passes/quantize/layers.h"

namespace burnish {

// A few channels of a transformer's activations are far larger than the rest, and one scale for the
// tensor would leave the others a handful of levels. This divides such channels down and multiplies
// their weights up (after SmoothQuant, arXiv 2211.10438), for the matrix products whose int8 error
// that at least halves. The float results stay the same. Layers must be found again afterwards.
Model smooth_outliers(const Model& model, const std::vector<Layer>& layers, Evaluator& evaluator,
                      size_t calls);

}  // namespace burnish
