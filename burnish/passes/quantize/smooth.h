#pragma once

#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/passes/analysis/layers.h"

namespace burnish {

// A few channels of an activation may be far larger than the rest, and one scale for the tensor
// would leave the others a handful of levels. This divides such channels down and multiplies their
// weights up, with the strength that gives the least int8 error, where that at least halves it:
// SmoothQuant (arXiv 2211.10438) for matrix products, and cross-layer equalization (arXiv
// 1906.04721) between convolutions. The float results stay the same. Layers must be found again
// afterwards.
//
// With `fused_maps`, a Mul before a convolution costs nothing, and any gain is taken. A residual
// sum then reads the divided channels too, and multiplies them back.
Model smooth_outliers(const Model& model, const std::vector<Layer>& layers, Evaluator& evaluator,
                      size_t calls, bool fused_maps = false);

}  // namespace burnish
