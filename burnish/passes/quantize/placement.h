#pragma once

#include <map>
#include <string>

#include "burnish/passes/quantize/quantize.h"

namespace burnish {

// An activation that is turned into u8.
struct Placement {
  Grid grid;
  bool for_all = false;        // every reader gets the rounded value, not just int8 layers
  bool for_residuals = false;  // so do the Adds that read it
};

std::map<std::string, Placement> place_quantizers(const Graph& graph,
                                                  const std::vector<Layer>& layers,
                                                  const Calibration& calibration,
                                                  const QuantizePlan& plan);

}  // namespace burnish
