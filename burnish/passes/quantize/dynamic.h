#pragma once

#include <string>

#include "burnish/ir/builder.h"

// Dynamic int8 has a range for each row of a product's input, so no row depends on another:
//
//   step  = ReduceMax(Abs(x)) / levels + ReduceSum(x) * 0 + tiny      along the last axis
//   bytes = QuantizeLinear(x / step, 1, zero)
//   y     = Sum(Cast(MatMulInteger(bytes, weights, zero, 0)) * (step * scales), bias)
//
// `zero` is 128 and `levels` 127, or 0 and 255 for a value that is never negative. The second term
// of `step` makes all of y's row NaN if x's holds a NaN or an infinity.

namespace burnish {

struct QuantizedRows {
  std::string bytes;
  std::string zero;
  std::string steps;  // a column
};

// 0 where the values along the axes are all finite, and NaN elsewhere. The axes stay, with size 1.
std::string nan_unless_finite(Builder& build, const std::string& value, const Ints& axes);

// `source` is the graph that makes the value.
QuantizedRows quantize_rows(Builder& build, const std::string& value, const GraphIndex& source);

// A layer in int8. Its constants' names start with `tag`.
struct DynamicProduct {
  std::string name;
  std::string tag;
  std::string weights;  // int8 [inputs, outputs]
  Tensor scales;        // by output, as is the bias
  Tensor bias;
  std::string output;
};

// Writes all but the node that makes the output, and returns that one.
Node write_dynamic_product(Builder& build, const QuantizedRows& rows,
                           const DynamicProduct& product);

}  // namespace burnish
