#pragma once

#include <vector>

#include "burnish/formats/onnx/onnx.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/search/arena.h"

namespace burnish {

// Measures the damage that int8 plans do, in the first runtime, on a few steering calls.
class Sensitivity {
 public:
  explicit Sensitivity(Arena& arena) : arena_(arena), writer_(scratch_.path()) {}

  double distance(Quantizer& quantizer, const QuantizePlan& plan);
  RangeRule best_range_rule(Quantizer& quantizer, QuantizePlan plan);
  // For each layer of the plan, the damage that it does alone. Where there is no time for that,
  // neighbours are measured together and share the blame.
  std::vector<double> by_layer(Quantizer& quantizer, const QuantizePlan& plan);

 private:
  double distance(Quantizer& quantizer, QuantizePlan plan, const Calls& calls);

  Arena& arena_;
  ScratchFolder scratch_;
  SharedWeightsWriter writer_;
};

}  // namespace burnish
