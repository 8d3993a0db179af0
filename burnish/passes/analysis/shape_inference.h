#pragma once

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/analysis/symbols.h"

namespace burnish {

// What is known of the values before some node.
struct Inference {
  explicit Inference(const Model& model) : opset(model.opset()), index(model.graph) {}

  // Empty for an input that is omitted, or of unknown rank.
  Sizes shape(const Node& node, size_t input);
  // The elements of a short tensor of integers or flags, of which some may be unknown. Nothing if
  // even their number is.
  std::optional<Sizes> elements(const Node& node, size_t input);
  // An operand that older opsets give as an attribute. Nothing if it is absent, or not fixed.
  std::optional<Ints> fixed_list(const Node& node, size_t input, std::string_view attribute);

  int64_t opset;
  GraphIndex index;
  Symbols symbols;
  SymbolicShapes shapes;
  std::unordered_map<std::string, Sizes> integers;
};

// The shapes of the node's first outputs, in which some sizes may be unknown; empty if it has no
// rule. The shapes of its inputs must be known, but for a Reshape's first.
std::vector<Sizes> output_shapes(const Node& node, Inference& known);
// Likewise for convolutions, pools, products and the other layers.
std::optional<Sizes> layer_shape(const Node& node, Inference& known);
Sizes broadcast_shapes(Sizes a, Sizes b, Symbols& symbols);

// The elements of its first output, if that is a short tensor that follows from sizes.
std::optional<Sizes> output_elements(const Node& node, Inference& known);

// Where a Slice with a positive step starts or ends, on an axis of that length.
Size clamped_bound(const Size& bound, const Size& length, Symbols& symbols);

}  // namespace burnish
