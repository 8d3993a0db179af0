#pragma once

#include <optional>
#include <string_view>

#include "burnish/ir/graph.h"

// What the count must know about operators other than products.

namespace burnish {

// Whether ONNX Runtime can know the operators of the node's domain.
bool has_known_domain(const Node& node);
// Whether it may multiply more than once or twice for each element. Unknown operators may.
bool does_arithmetic(const Node& node);
bool has_arithmetic_inside(const Node& node);
// Whether its result holds only values of its first input, and so has that one's width.
bool keeps_width(const Node& node);
// Whether its result depends on the shape of its input alone.
bool reads_only_shapes(const Node& node);
// Whether the input at this position is a scale or a zero point. For nodes that are not products.
bool is_scale_input(const Node& node, size_t position);

// AQT's "quant_lhs4_rhs8_lw1". A width is 0 for "bf16", which stands for no quantization.
struct WidthMark {
  int left_bits = 0;
  int right_bits = 0;
  bool right_is_weight = false;
};

// The last mark in the name, which is that of the innermost scope.
std::optional<WidthMark> find_mark(std::string_view name);

}  // namespace burnish
