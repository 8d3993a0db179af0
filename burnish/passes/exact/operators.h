#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "burnish/passes/context.h"

// What the rules share: facts about operators, and their operands in the form of any opset.

namespace burnish {

using Ints = std::vector<int64_t>;

// A rule may create or duplicate a constant of this size freely.
inline constexpr size_t kSmallBytes = 16 << 10;

// A known operator on tensors whose outputs depend on its inputs and attributes alone.
// DequantizeLinear is left out: runtimes choose integer kernels by where it stands.
bool is_pure(const Node& node);
// A float, integer or boolean type, which Tensor can convert.
bool is_numeric(DType dtype);
// Whether every element is that number. Stops reading at the first that differs.
bool is_filled_with(const Tensor& tensor, double value);

// The node that makes the first input, if it has a first input of its own.
const Node* feeding_node(const Node& node, PassContext& context);
// The values of a constant integer input.
std::optional<Ints> ints_input(const Node& node, size_t position, PassContext& context);

struct SliceRange {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step;

  // For a step of 1: the same range with 0 <= start <= end <= size.
  SliceRange within(int64_t size) const;
};

// A Slice's constant ranges, on distinct axes that count from the front.
std::optional<std::vector<SliceRange>> slice_ranges(const Node& slice, PassContext& context);
// A Pad's constant amounts: before each axis that it names, then after each.
std::optional<Ints> pad_amounts(const Node& pad, PassContext& context);
// The axis counted from the front, if there is such an axis.
std::optional<size_t> normalized_axis(int64_t axis, size_t rank);

}  // namespace burnish
