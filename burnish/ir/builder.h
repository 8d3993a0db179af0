#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include <memory>
#include "burnish/ir/index.h"

namespace burnish {

using Ints = std::vector<int64_t>;

// Moves each node behind those that it reads, and keeps the order where it is already right. If
// there is a cycle, it changes nothing and returns a node on it.
const Node* sort_nodes(Graph& graph);

// Appends nodes and constants to a graph, under names that are free. The operators are written as
// the model's opset wants them, from 11 on.
class Builder {
 public:
  explicit Builder(Model& model)
      : Builder(model, model.graph, std::make_shared<Names>(model.graph)) {}
  // For a subgraph of the model.
  Builder inside(Graph& body) const { return {model_, body, names_}; }

  Graph& graph() const { return graph_; }
  std::string fresh(const std::string& hint) { return names_->fresh(hint); }

  std::string constant(const std::string& hint, Tensor tensor);
  std::string ints(const Ints& values);
  std::string scalar(float value) { return constant("scalar", Tensor::scalar(value)); }
  std::string integer(int64_t value) { return constant("integer", Tensor::scalar(value)); }

  // Returns the output's name, which is a new one unless it is given.
  std::string node(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {}, std::string output = "");
  void append(Node node) { graph_.nodes.push_back(std::move(node)); }
  size_t node_count() const { return graph_.nodes.size(); }
  // Removes the nodes from that position on, to be the body of another.
  std::vector<Node> take_nodes(size_t first);

  // A MatMul node with that name.
  std::string matmul(const std::string& name, const std::string& left, const std::string& right,
                     std::string output = "");
  // Squeeze, Unsqueeze, or a reduction.
  std::string along(const std::string& op, const std::string& value, const Ints& axes,
                    Attributes attributes = {});
  // A reduction that drops its axes.
  std::string collapse(const std::string& op, const std::string& value, const Ints& axes) {
    return along(op, value, axes, {{"keepdims", int64_t{0}}});
  }
  std::string slice(const std::string& value, int64_t axis, int64_t start, int64_t end);
  std::string transpose(const std::string& value, const Ints& perm);
  std::string reshape(const std::string& value, const Ints& shape);
  std::string cast(const std::string& value, DType dtype);
  // The value as a matrix with a column for each position along its last axis.
  std::string rows(const std::string& value, int64_t columns) {
    return reshape(value, {-1, columns});
  }

  // Takes a value's name from the node that made it, for a new node to define.
  const std::string& redefine(const std::string& value) { return *redefined_.insert(value).first; }
  // Sorts the nodes, drops what is unused, and validates the model.
  void finish();

 private:
  Builder(Model& model, Graph& graph, std::shared_ptr<Names> names)
      : model_(model), graph_(graph), first_new_(graph.nodes.size()), names_(std::move(names)) {}

  Model& model_;
  Graph& graph_;
  size_t first_new_;
  std::shared_ptr<Names> names_;
  std::unordered_set<std::string> redefined_;
};

}  // namespace burnish
