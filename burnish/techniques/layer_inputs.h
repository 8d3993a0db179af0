#pragma once

#include <map>
#include <string>

#include "burnish/measure/watch.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/fit/matrix.h"

namespace burnish {

// What a product's input does to the errors of its weights. An output's error has their mean square
// times one of these gains.
struct InputSpread {
  Matrix factor;  // of its covariance, as compensated() takes it; empty if it is too wide
  double plain_gain = 0;
  double compensated_gain = 0;
};

// By the value, for products whose inputs have a mean of zero. It runs all the evaluator's calls.
std::map<std::string, InputSpread> spreads_of_inputs(const Model& model,
                                                     const std::vector<Layer>& layers,
                                                     Evaluator& evaluator, Watch& watch);

}  // namespace burnish
