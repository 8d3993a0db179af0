#pragma once

#include <string>
#include <vector>

#include "burnish/ir/index.h"

namespace burnish {

// Appends nodes and constants to a graph, under names that are free.
class Builder {
 public:
  explicit Builder(Model& model)
      : graph_(model.graph), opset_(model.opset()), names_(model.graph) {}

  std::string fresh(const std::string& hint) { return names_.fresh(hint); }

  std::string constant(const std::string& hint, Tensor tensor) {
    std::string name = fresh(hint);
    graph_.constants[name] = std::move(tensor);
    return name;
  }

  std::string ints(const std::vector<int64_t>& values) {
    return constant("ints", Tensor::of<int64_t>({std::ssize(values)}, values));
  }

  // Returns the output's name, which is a new one unless it is given.
  std::string node(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {}, std::string output = "") {
    if (output.empty()) output = fresh(op);
    append({op, std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  // The value as a matrix with a column for each position along its last axis.
  std::string rows(const std::string& value, int64_t columns) {
    return node("Reshape", {value, ints({-1, columns})});
  }

  // ReduceMin, ReduceMax or ReduceMean over the first axis.
  std::string over_rows(const std::string& op, const std::string& matrix) {
    if (opset_ >= 18) return node(op, {matrix, ints({0})});
    return node(op, {matrix}, {{"axes", std::vector<int64_t>{0}}});
  }

  void append(Node node) { graph_.nodes.push_back(std::move(node)); }

 private:
  Graph& graph_;
  int64_t opset_;
  Names names_;
};

}  // namespace burnish
