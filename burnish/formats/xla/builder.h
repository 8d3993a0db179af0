#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "burnish/formats/xla/syntax.h"
#include "burnish/ir/index.h"

namespace burnish::xla {

using Inputs = std::vector<std::string>;

// Collects ONNX nodes. A repeated node or small constant is made only once, so equal names mean
// equal values. All constants go into the top graph.
class Builder {
 public:
  Builder() : names_(Graph()), scopes_(1) {}

  std::string fresh(const std::string& hint) { return names_.fresh(hint); }
  // What the next nodes are named after.
  void set_label(std::string_view label) { label_ = label; }

  std::string add(const std::string& op, Inputs inputs, Attributes attributes = {});
  // Never shared.
  Inputs add_node(const std::string& op, Inputs inputs, Attributes attributes, size_t outputs);

  std::string constant(Tensor tensor, const std::string& hint = "constant");
  std::string ints(const Ints& values);
  std::string number(double value, DType dtype);

  const Tensor* constant_of(const std::string& name) const;
  // The value of a constant with one element.
  std::optional<double> number_of(const std::string& name) const;
  // Null unless it is that operator.
  const Node* producer(const std::string& name, std::string_view op) const;

  // Nodes go into a new subgraph until it is closed. The last close gives the top graph.
  void open() { scopes_.emplace_back(); }
  Graph close(std::vector<ValueInfo> inputs, std::vector<ValueInfo> outputs, const Inputs& results);

 private:
  struct Scope {
    std::vector<const Node*> nodes;
    std::unordered_map<std::string, std::string> made;
  };

  Names names_;
  std::string label_;
  std::vector<Scope> scopes_;
  std::deque<Node> nodes_;
  std::unordered_map<std::string, const Node*> producers_;
  TensorMap constants_;
};

}  // namespace burnish::xla
