#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "burnish/ir/graph.h"

namespace burnish {

// Who makes and who reads each value of one graph. Valid until the graph changes.
class GraphIndex {
 public:
  explicit GraphIndex(const Graph& graph);

  const Graph& graph() const { return graph_; }
  const Node* producer(const std::string& value) const;
  // Each node once, also one that reads the value only in a subgraph.
  const std::vector<const Node*>& readers(const std::string& value) const;
  // Null unless exactly one node reads the value and it is not an output of the graph.
  const Node* sole_reader(const std::string& value) const;
  // Null for the default of an input, which a caller may replace.
  const Tensor* constant(const std::string& value) const;
  bool is_input(const std::string& value) const { return inputs_.contains(value); }
  bool is_output(const std::string& value) const { return outputs_.contains(value); }

 private:
  const Graph& graph_;
  std::unordered_map<std::string, const Node*> producers_;
  std::unordered_map<std::string, std::vector<const Node*>> readers_;
  std::unordered_set<std::string> inputs_;
  std::unordered_set<std::string> outputs_;
  std::vector<const Node*> nobody_;
};

// Hands out names that no value or node has, in the graph or any subgraph.
class Names {
 public:
  explicit Names(const Graph& graph);

  std::string fresh(const std::string& hint);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> next_suffix_;
};

}  // namespace burnish
