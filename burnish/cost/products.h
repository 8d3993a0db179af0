#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/graph.h"

namespace burnish {

// The multiplications of one node between operands of one pair of widths.
struct Product {
  int64_t multiplications = 0;  // in one call, taps on padding included
  // Positions among the node's inputs. A side without one is computed inside the node, in the type
  // of its result.
  std::optional<size_t> left;
  std::vector<size_t> right;
  std::optional<size_t> bias;
  // Where the operator sets them, and not the types of its inputs.
  int left_bits = 0;
  int right_bits = 0;
  int64_t packed_weights = 0;
  std::string part;  // tells a node's later products from its first
};

// Null for a value whose shape is unknown.
using ShapeOf = std::function<const Shape*(const std::string& value)>;

bool has_product_rule(const Node& node);

// Nothing if there is no rule, or if a shape that it needs is unknown or has the wrong rank.
std::optional<std::vector<Product>> products_of(const Node& node, const ShapeOf& shape_of);

}  // namespace burnish
