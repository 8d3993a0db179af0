#pragma once

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "burnish/ir/index.h"

namespace burnish::engine {

// One range for a whole tensor of bytes.
struct ScalarGrid {
  float scale;
  int64_t zero;
};

// From the constants of a QuantizeLinear or a DequantizeLinear, of which either may be null.
inline std::optional<ScalarGrid> scalar_grid(const Tensor* scale, const Tensor* zero,
                                             bool has_zero) {
  const auto is_one = [](const Tensor* own, DType dtype) {
    return own && own->dtype() == dtype && own->size() == 1 && own->rank() <= 1;
  };
  if (!is_one(scale, DType::f32) || (has_zero && !is_one(zero, DType::u8))) return std::nullopt;
  const ScalarGrid grid{scale->to_floats()[0], has_zero ? zero->to_ints()[0] : 0};
  return std::isnormal(grid.scale) && grid.scale > 0 ? std::optional(grid) : std::nullopt;
}

// Questions about a graph whose nodes may be malformed.
class Matcher : public GraphIndex {
 public:
  using GraphIndex::GraphIndex;

  // The value's producer, if it is that operator with one output and so many inputs.
  const Node* made_by(const std::string& value, std::string_view op, size_t inputs) const {
    const Node* node = producer(value);
    return node && node->is(op) && node->inputs.size() == inputs && node->outputs.size() == 1
               ? node
               : nullptr;
  }

  // A constant of that type, or null.
  const Tensor* constant_of(const std::string& value, DType dtype) const {
    const Tensor* tensor = constant(value);
    return tensor && tensor->dtype() == dtype ? tensor : nullptr;
  }

  // Of a constant with no axes.
  std::optional<float> scalar(const std::string& value, DType dtype = DType::f32) const {
    const Tensor* tensor = constant_of(value, dtype);
    return tensor && tensor->rank() == 0 ? std::optional(tensor->to_floats()[0]) : std::nullopt;
  }

  // For a QuantizeLinear or a DequantizeLinear: whether it has no blocks and no other type.
  static bool is_plain_linear(const Node& node) {
    return node.has_input(1) && node.inputs.size() <= 3 && node.outputs.size() == 1 &&
           node.attributes.size() ==
               node.attributes.count("axis") + node.attributes.count("saturate");
  }
  std::optional<ScalarGrid> grid_of(const Node& node) const {
    if (!is_plain_linear(node)) return std::nullopt;
    return scalar_grid(constant(node.inputs[1]),
                       node.has_input(2) ? constant(node.inputs[2]) : nullptr, node.has_input(2));
  }

  // Of a short i64 constant; else empty.
  std::vector<int64_t> integers(const std::string& value) const {
    const Tensor* tensor = constant_of(value, DType::i64);
    return tensor && tensor->size() <= 4 ? tensor->to_ints() : std::vector<int64_t>();
  }
};

// Puts `fuse(node)`, where that gives one, in each node's place, and drops what is then unused. The
// graph stays as it is while `fuse` looks at it.
template <typename Fuse>
void replace_nodes(Graph& graph, const Fuse& fuse) {
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) nodes.push_back(fuse(node).value_or(node));
  graph.nodes = std::move(nodes);
  remove_unused(graph);
}

}  // namespace burnish::engine
