#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/passes/context.h"

namespace burnish {

struct Pass {
  std::string_view name;
  int (*sweep)(PassContext&);  // goes over the graph once; returns the number of changes
};

// Sees only nodes of ONNX's own domain that have a first output.
using Rule = std::optional<Patch> (*)(const Node&, PassContext&);

// Offers every node to the rule, and applies the patches together.
int sweep_nodes(Rule rule, PassContext& context);

template <Rule rule>
int each_node(PassContext& context) {
  return sweep_nodes(rule, context);
}

struct Simplified {
  Model model;
  std::map<std::string, int> applied;  // changes by pass; empty if there were none
  std::vector<std::string> skipped;    // what could not be tried, and why; a line each
};

// Repeats the passes until none changes anything or a bound is reached, and validates each change.
Simplified run_passes(const Model& model, Evaluator& evaluator, std::span<const Pass> passes);

}  // namespace burnish
