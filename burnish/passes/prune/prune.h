#pragma once

#include <functional>

#include "burnish/passes/prune/couplings.h"

namespace burnish {

// The model without these units. A residual branch that has none left becomes a constant. The
// remaining weights are as they were.
Model cut_units(const Model& model, const Couplings& couplings, const Units& removed);

// That, and then each layer that lost inputs is refitted in turn: a ridge regression, towards its
// old weights, from what the pruned model feeds it to what the original gave there, residual
// included. It uses the first `calls` calibration calls, and tells `progress` of each layer.
Model prune_units(const Model& model, const Couplings& couplings, const Units& removed,
                  Evaluator& evaluator, size_t calls,
                  const std::function<void(size_t done, size_t total)>& progress = {});

// Sets the smallest weights of all convolutions and matrix products to zero, this share of them.
Model prune_by_magnitude(const Model& model, double ratio);

}  // namespace burnish
