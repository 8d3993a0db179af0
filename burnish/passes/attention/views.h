#pragma once

#include <optional>
#include <string>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/attention/rotary.h"

namespace burnish {

// The sizes of an operand of attention, with the batch and the heads counted together.
struct HeadSizes {
  Size all_heads;
  Size tokens;
  int64_t size = 0;  // of one head
};

// A tensor of rank 3 whose last axis holds the heads side by side, from `offset` on.
struct Rows {
  std::string value;
  Size batch;
  int64_t heads = 0;
  int64_t offset = 0;
  bool tokens_first = false;         // the batch is its second axis
  float scale = 1;                   // the operand is so many times this
  std::optional<Rotation> rotation;  // of each head, on its way to the operand
};

// Follows the elements of an operand [..., tokens, size] back through reshapes, transposes, slices,
// scalar factors and one rotation, to the earliest such tensor. If `swapped`, the operand is
// [..., size, tokens].
std::optional<Rows> rows_behind(const std::string& operand, bool swapped, const HeadSizes& sizes,
                                const GraphIndex& index, const SymbolicShapes& shapes);

// Likewise forward, through reshapes and transposes, to the last one with that batch.
std::optional<Rows> rows_ahead(const std::string& result, bool swapped, const Size& batch,
                               const HeadSizes& sizes, const GraphIndex& index,
                               const SymbolicShapes& shapes);

// The part of the node's first input that the value is, along an axis of fixed length.
std::optional<Span> part_read(const Node& node, const std::string& value, const GraphIndex& index,
                              const SymbolicShapes& shapes);

// The factor of a Mul or Div by a scalar, and its other input.
std::optional<std::pair<float, std::string>> scaling_by(const Node& node, const GraphIndex& index);

// Writes a Softmax on flattened rows, which are then reshaped back, as one on the last axis. ONNX's
// converter makes that of a Softmax from before opset 13. No value changes its shape.
void unflatten_softmaxes(Model& model, const SymbolicShapes& shapes);

// Writes a product on a flattened batch of rows as one on the rows themselves. Returns whether
// there was any.
bool unflatten_products(Model& model, const SymbolicShapes& shapes);

// Adds a bias of [heads, size] before the Reshape that splits the heads, as a linear layer's own.
// Returns whether there was any.
bool flatten_biases(Model& model, const SymbolicShapes& shapes);

}  // namespace burnish
