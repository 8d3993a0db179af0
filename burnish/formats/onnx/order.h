#pragma once

#include <string>
#include <unordered_set>

#include "burnish/ir/graph.h"

namespace burnish::onnx {

// Sorts topologically, and leaves a sorted graph as it is. Subgraphs must be sorted first.
// Throws InputError for a cycle, or a value that is defined twice.
void order_nodes(Graph& graph);

// Throws InputError if the main graph, or one within it, reads a value that nothing defines.
void require_definitions(const Graph& graph, std::unordered_set<std::string> sparse_names);

}  // namespace burnish::onnx
