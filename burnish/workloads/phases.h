#pragma once

#include <functional>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/cost/model_cost.h"
#include "burnish/measure/dataset.h"
#include "burnish/measure/profile.h"
#include "burnish/runtime/traits.h"

namespace burnish {

// A part of one call: a graph, run so many times on inputs of these shapes.
struct Phase {
  std::string name;  // "encoder", "prompt" or "step"; empty for a call that is one run
  fs::path graph;
  Shapes shapes;
  int64_t count = 1;
  uint64_t cache_bytes = 0;  // that a run reads
  uint64_t saved_bytes = 0;  // of its weights, by the runtime's packing
};

// With the bytes that this runtime saves.
std::vector<Phase> as_run_by(const RuntimeTraits& traits, std::vector<Phase> phases);

// Of the whole call. A layer that runs in several phases has one row, and its weights count once.
ModelCost cost_of_phases(const std::vector<Phase>& phases,
                         const std::function<ModelCost(const Phase&)>& count);

// Likewise. Unless the call is one run, `parts` receives each phase's figures.
ModelProfile profile_of_phases(const std::vector<Phase>& phases,
                               const std::function<ModelProfile(const Phase&)>& measure,
                               std::vector<PhaseCost>& parts);

// The call's own tensors where they have the phase's shapes, and made-up ones for the rest.
TensorMap feed_of_phase(const Phase& phase, const TensorMap& call);

}  // namespace burnish
