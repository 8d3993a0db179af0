#pragma once

#include <vector>

#include "burnish/formats/onnx/onnx.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/search/arena.h"

namespace burnish {

// Measures the damage that int8 plans do, in the first runtime, on a few steering calls.
class Sensitivity {
 public:
  Sensitivity(Arena& arena, Quantizer& quantizer);

  RangeRule best_range_rule(QuantizePlan plan);
  // For each layer of the plan, the damage that it does alone. Where there is no time for that,
  // neighbours are measured together and share the blame.
  std::vector<double> by_layer(const QuantizePlan& plan);

 private:
  double distance(const QuantizePlan& plan, size_t calls);

  Arena& arena_;
  Quantizer& quantizer_;
  ScratchFolder scratch_;
  SharedWeightsWriter writer_;
};

}  // namespace burnish
