#pragma once

#include <span>

#include "burnish/passes/driver.h"

namespace burnish {

// The exact rewrites, in the order in which they run.
std::span<const Pass> exact_passes();

// Runs them all. Inputs and outputs keep their names, order and declared types; value_infos go.
// Results differ only by float rounding, denormal weights and the sign of a zero.
Simplified simplify(const Model& model, Evaluator& evaluator);

// Only those that clear up after a pass that left constants to fold, or nodes that do nothing.
Model fold_leftovers(const Model& model, Evaluator& evaluator);

// The exact rewrites that follow an axis, and so run the model once or twice: norms and GELUs are
// fused, attention is lifted, and slices move up. Returns whether anything changed. Throws
// Unsupported for a graph that is too large for that.
bool restructure(Model& model, Evaluator& evaluator, bool has_cache = false);

}  // namespace burnish
