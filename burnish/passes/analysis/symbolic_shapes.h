#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "burnish/ir/evaluator.h"
#include "burnish/passes/analysis/size.h"

namespace burnish {

using SymbolicShapes = std::unordered_map<std::string, Sizes>;

// The shapes of the top graph's values, as expressions of the inputs' dynamic axes. What they say
// holds in every call that the model accepts and whose inputs are not empty, so a rewrite may rest
// on it. A size that cannot be followed gets a symbol of its own, and a value whose rank may change
// is left out. `observed` is from one call; it supplies ranks, and sizes that cannot change, for
// operators that have no rule.
SymbolicShapes symbolic_shapes(const Model& model, const ValueShapes& observed = {});

// Whether all of the node's inputs and outputs are among them.
bool has_shapes(const Node& node, const SymbolicShapes& shapes);

// The values whose rank may differ between calls, as after a Squeeze of whatever has size 1.
std::unordered_set<std::string> values_of_unsteady_rank(const Model& model);

}  // namespace burnish
