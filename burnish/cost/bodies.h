#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

// Whether multiplications_in_bodies counts this product, inside this operator.
bool is_counted_in_body(const Node& product, const Node& owner);

// Those of the Conv, MatMul and Gemm nodes inside If and Loop, in the first calibration call. Only
// a run can tell which branch is taken and how often, so each body gains an output with its count.
double multiplications_in_bodies(const Model& model, Evaluator& evaluator);

}  // namespace burnish
