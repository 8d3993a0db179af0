#pragma once

// Cutting units out must be the same as making their consumers ignore them.

#include <algorithm>

#include "burnish/passes/fit/regression.h"
#include "burnish/passes/prune/couplings.h"

namespace burnish {

inline Units every_third_unit(const Couplings& couplings) {
  Units units;
  for (const ChannelGroup& group : couplings.groups) {
    for (size_t i = 1; i < group.units.size(); i += 3) units.push_back(group.units[i]);
  }
  return units;
}

// The model with zeros for the weights that read these units.
inline Model ignoring_units(const Model& model, const Couplings& couplings, const Units& units) {
  Model ignoring = model;
  for (size_t i = 0; i < couplings.layers.size(); ++i) {
    if (couplings.layers[i].is_depthwise || couplings.inputs[i].empty()) continue;
    const Regression regression(model.graph, couplings.layers[i]);
    Matrix weights = regression.weights();
    for (size_t row = 0; row < weights.rows; ++row) {
      if (std::ranges::count(units, couplings.inputs[i][row / regression.taps()]) > 0)
        std::ranges::fill(weights.row(row), 0);
    }
    regression.store(ignoring, weights, regression.bias());
  }
  return ignoring;
}

}  // namespace burnish
