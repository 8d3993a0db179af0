#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "burnish/ir/index.h"

namespace burnish {

using Ints = std::vector<int64_t>;

// Appends nodes and constants to a graph, under names that are free. The operators are written as
// the model's opset wants them, from 11 on.
class Builder {
 public:
  explicit Builder(Model& model)
      : model_(model), first_new_(model.graph.nodes.size()), names_(model.graph) {}

  std::string fresh(const std::string& hint) { return names_.fresh(hint); }

  std::string constant(const std::string& hint, Tensor tensor);
  std::string ints(const Ints& values);
  std::string scalar(float value) { return constant("scalar", Tensor::scalar(value)); }
  std::string integer(int64_t value) { return constant("integer", Tensor::scalar(value)); }

  // Returns the output's name, which is a new one unless it is given.
  std::string node(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {}, std::string output = "");
  void append(Node node) { model_.graph.nodes.push_back(std::move(node)); }
  size_t node_count() const { return model_.graph.nodes.size(); }
  // Removes the nodes from that position on, to be the body of another.
  std::vector<Node> take_nodes(size_t first);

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
  // Moves each node behind those that it reads, drops what is unused, and validates.
  void finish();

 private:
  Model& model_;
  size_t first_new_;
  Names names_;
  std::unordered_set<std::string> redefined_;
};

}  // namespace burnish
