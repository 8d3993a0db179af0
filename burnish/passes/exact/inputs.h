#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/context.h"

// What the rules share to read a node's inputs.

namespace burnish {

// A rule may create or duplicate a constant of this size freely.
inline constexpr size_t kSmallBytes = 16 << 10;

// The node that makes the first input, if it has a first input of its own.
const Node* feeding_node(const Node& node, PassContext& context);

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

}  // namespace burnish
