#include "burnish/passes/exact/inputs.h"

#include <algorithm>
#include <set>

namespace burnish {

const Node* feeding_node(const Node& node, PassContext& context) {
  const Node* inner = node.has_input(0) ? context.index().producer(node.inputs[0]) : nullptr;
  return inner && inner->has_input(0) ? inner : nullptr;
}

SliceRange SliceRange::within(int64_t size) const {
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  return {axis, place(start), std::max(place(start), place(end)), step};
}

std::optional<std::vector<SliceRange>> slice_ranges(const Node& slice, PassContext& context) {
  const auto operand = [&](size_t position, const char* key,
                           const Ints& fallback) -> std::optional<Ints> {
    if (context.model().opset() < 10) return slice.get<Ints>(key, fallback);
    return slice.has_input(position) ? ints_input(slice, position, context.index()) : fallback;
  };
  const auto starts = operand(1, "starts", {});
  if (!starts || starts->empty()) return std::nullopt;
  const size_t count = starts->size();

  const auto ends = operand(2, "ends", {});
  const auto axes = operand(3, "axes", axes_from(0, count));
  const auto steps = operand(4, "steps", Ints(count, 1));
  for (const auto* list : {&ends, &axes, &steps}) {
    if (!*list || (*list)->size() != count) return std::nullopt;
  }

  std::vector<SliceRange> ranges;
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    int64_t axis = (*axes)[i];
    if (axis < 0) {
      if (const auto dims = context.type(slice.inputs[0]).shape) axis += std::ssize(*dims);
    }
    if (axis < 0 || !seen.insert(axis).second) return std::nullopt;
    ranges.push_back({axis, (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return ranges;
}

std::optional<Ints> pad_amounts(const Node& pad, PassContext& context) {
  if (context.model().opset() >= 11) return ints_input(pad, 1, context.index());
  const Ints* pads = pad.find<Ints>("pads");
  return pads ? std::optional(*pads) : std::nullopt;
}

}  // namespace burnish
