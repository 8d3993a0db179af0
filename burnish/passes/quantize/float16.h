#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

struct Halved {
  Model model;
  size_t nodes = 0;                       // that compute in float16
  std::vector<std::string> float_layers;  // products that would overflow or vanish in it
};

// The model in float16, with its float32 inputs and outputs. A node stays float32 if a value that
// it reads or makes came near float16's limits in so many calibration calls, or may hold a mask's
// fill value, or if its operator sums, raises or divides without a wider type inside.
Halved to_half(const Model& model, Evaluator& evaluator, size_t calls);

}  // namespace burnish
