#pragma once

#include "burnish/measure/watch.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/techniques/logit_samples.h"

namespace burnish {

struct NoisyLayer {
  Layer layer;
  std::vector<float> variances;  // by output
};

// For each layer, the divergence of the logits when noise with its variances is added to its
// outputs. `step` is the one that `expected` is of. In a deep model, neighbours with the same role
// are measured together and share the result.
std::vector<double> divergences_from_noise(const Model& step, const std::vector<NoisyLayer>& layers,
                                           const LogitSamples& expected, Evaluator& evaluator,
                                           Watch& watch);

}  // namespace burnish
