#pragma once

#include <optional>
#include <string>

#include "burnish/ir/tensor.h"

namespace burnish {

struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

struct Difference {
  std::string fault;  // empty if the outputs are acceptable
  double largest = 0;
  double rms = 0;  // of the output that differs most
};

// Every output must be there, with the source's type and shape, and be NaN or infinite just where
// the source's is. With a tolerance, floats must also be within atol + rtol * |expected|, and
// other types equal. atol shrinks in proportion for an output whose values are all below 1.
Difference compare(const TensorMap& outputs, const TensorMap& expected,
                   std::optional<Tolerance> tolerance);

}  // namespace burnish
