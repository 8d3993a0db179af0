#pragma once

#include <optional>
#include <vector>

#include "burnish/ir/builder.h"
#include "burnish/passes/analysis/size.h"

namespace burnish {

// One of the nested loops that visit a tensor's elements as they lie in memory.
struct Loop {
  Size count;
  Size stride;  // how far one turn goes in the operand that is followed
  // If set, only this turn holds the operand, and there is no stride.
  std::optional<int64_t> turn;

  bool operator==(const Loop&) const = default;
};

// Where an operand's elements lie in some tensor, for all sizes: its loops, the outermost first. A
// reshape does not change it.
using ElementOrder = std::vector<Loop>;

// The same order, with as few loops as can spell it.
ElementOrder shortest(const ElementOrder& order);

// The loops of each axis. Nothing if an axis would end in the middle of a turn.
std::optional<std::vector<ElementOrder>> loops_by_axis(const ElementOrder& order,
                                                       const Sizes& shape);

// The order after axis `perm[i]` of that shape has become axis i.
std::optional<ElementOrder> order_transposed(const ElementOrder& order, const Sizes& shape,
                                             const Ints& perm);

// The order in a whole, of which the tensor of that shape is one of `parts` along the axis.
std::optional<ElementOrder> order_in_whole(const ElementOrder& order, const Sizes& shape,
                                           size_t axis, int64_t part, int64_t parts);

}  // namespace burnish
