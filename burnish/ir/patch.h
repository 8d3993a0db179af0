#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/ir/index.h"

namespace burnish {

// One change to a graph. It takes a node out and defines that node's outputs anew, each by a node,
// a constant or an alias. A name thus keeps its meaning, and what was known about it stays true.
struct Patch {
  const Node* replaced = nullptr;  // null if only constants change
  const Node* absorbed = nullptr;  // an earlier node whose work the new ones do; it stays if read
  std::vector<Node> nodes;         // put in the place of `replaced`
  TensorMap constants;
  std::map<std::string, std::string> aliases;  // a value, and the earlier one that equals it
};

// Applies the patches, which must be in the order of their nodes, then drops what nothing reads.
// Outputs of the graph and values that subgraphs capture keep their names, if need be through an
// Identity. A patch is skipped if its absorbed node was just replaced, if it would swap an Identity
// for itself, or if a subgraph has a value of its own named like one of the node's outputs.
// Returns how many were applied; unless that is zero, the index is no longer valid.
int apply_patches(Graph& graph, const GraphIndex& index, std::vector<Patch> patches);

}  // namespace burnish
