#include "burnish/passes/attention/element_order.h"

#include <utility>

namespace burnish {
namespace {

ElementOrder nested(const std::vector<ElementOrder>& axes) {
  ElementOrder order;
  for (const ElementOrder& loops : axes) order.insert(order.end(), loops.begin(), loops.end());
  return order;
}

}  // namespace

ElementOrder shortest(const ElementOrder& order) {
  ElementOrder loops;
  for (const Loop& loop : order) {
    if (loop.count == 1) continue;
    if (loops.empty() || loop.turn || loops.back().stride != loop.stride * loop.count) {
      loops.push_back(loop);
    } else {
      loops.back() = {loops.back().count * loop.count, loop.stride};
    }
  }
  return loops;
}

std::optional<std::vector<ElementOrder>> loops_by_axis(const ElementOrder& order,
                                                       const Sizes& shape) {
  ElementOrder loops = shortest(order);
  auto next = loops.begin();
  std::vector<ElementOrder> axes;
  for (Size left : shape) {
    ElementOrder& own = axes.emplace_back();
    while (left != 1) {
      if (next == loops.end() || !next->stride.is_known()) return std::nullopt;
      if (const auto rest = exact_quotient(left, next->count)) {
        own.push_back(*next++);
        left = *rest;
        continue;
      }
      const auto inner = exact_quotient(next->count, left);
      if (!inner || next->turn) return std::nullopt;
      own.push_back({std::exchange(left, 1), next->stride * *inner});
      next->count = *inner;
    }
  }
  return next == loops.end() ? std::optional(axes) : std::nullopt;
}

std::optional<ElementOrder> order_transposed(const ElementOrder& order, const Sizes& shape,
                                             const Ints& perm) {
  const auto axes = loops_by_axis(order, shape);
  if (!axes) return std::nullopt;
  std::vector<ElementOrder> moved;
  for (const int64_t axis : perm) moved.push_back(axes->at(static_cast<size_t>(axis)));
  return nested(moved);
}

std::optional<ElementOrder> order_in_whole(const ElementOrder& order, const Sizes& shape,
                                           size_t axis, int64_t part, int64_t parts) {
  auto axes = loops_by_axis(order, shape);
  if (!axes) return std::nullopt;
  (*axes)[axis].insert((*axes)[axis].begin(), {parts, 0, part});
  return nested(*axes);
}

}  // namespace burnish
