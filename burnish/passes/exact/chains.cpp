// Two transposes, reshapes or slices in a row become one. The inner node stays if it has readers.

#include <algorithm>
#include <limits>

#include "burnish/passes/exact/inputs.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// Starts from a copy of the outer node that reads what the inner one read.
Patch bypass(const Node& outer, const Node& inner) {
  Patch patch{.replaced = &outer, .absorbed = &inner, .nodes = {outer}};
  patch.nodes[0].inputs[0] = inner.inputs[0];
  return patch;
}

// The target that means the same on the inner node's input. A zero copies a size of the inner
// node's output, so it must become that size, unless the inner node copied it too.
std::optional<Ints> resolve_zeros(Ints target, const Node& inner, PassContext& context) {
  const auto dims = context.type(inner.outputs[0]).shape.value_or(std::vector<Dim>{});
  const bool inner_copies = inner.op == "Reshape" && inner.get<int64_t>("allowzero", 0) == 0;
  const Ints inner_target =
      inner_copies ? ints_input(inner, 1, context.index()).value_or(Ints{}) : Ints{};
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i] != 0 || (i < inner_target.size() && inner_target[i] == 0)) continue;
    if (i >= dims.size() || dims[i].size <= 0) return std::nullopt;
    target[i] = dims[i].size;
  }
  return target;
}

int64_t saturating_sum(int64_t a, int64_t b) {
  return a + std::min(b, std::numeric_limits<int64_t>::max() - a);
}

// x[a:b][c:d] = x[a+c : min(b, a+d)], for steps of 1 and bounds that count from the front.
std::optional<SliceRange> compose(SliceRange first, SliceRange second, const std::string& source,
                                  PassContext& context) {
  if (first.step != 1 || second.step != 1) return std::nullopt;
  if (std::min({first.start, first.end, second.start, second.end}) < 0) {
    const auto dims = context.type(source).shape;
    if (!dims || first.axis >= std::ssize(*dims)) return std::nullopt;
    const Dim& dim = (*dims)[static_cast<size_t>(first.axis)];
    if (!dim.is_fixed()) return std::nullopt;
    first = first.within(dim.size);
    second = second.within(first.end - first.start);
  }
  return SliceRange{first.axis, saturating_sum(first.start, second.start),
                    std::min(first.end, saturating_sum(first.start, second.end)), 1};
}

void set_ranges(Patch& patch, const std::vector<SliceRange>& ranges, PassContext& context) {
  Node& slice = patch.nodes[0];
  slice.inputs.resize(1);
  const auto set = [&](const std::string& key, int64_t SliceRange::* member) {
    Ints values;
    for (const SliceRange& range : ranges) values.push_back(range.*member);
    if (context.model().opset() < 10) {
      slice.attributes[key] = values;
    } else {
      slice.inputs.push_back(context.add_constant(patch, slice.outputs[0] + "_" + key,
                                                  Tensor::of({std::ssize(values)}, values)));
    }
  };
  set("starts", &SliceRange::start);
  set("ends", &SliceRange::end);
  set("axes", &SliceRange::axis);
  if (std::ranges::any_of(ranges, [](const SliceRange& range) { return range.step != 1; })) {
    set("steps", &SliceRange::step);
  }
}

}  // namespace

// transpose(transpose(x, p), q) -> transpose(x, r), where r[i] = p[q[i]].
// Without a permutation, a Transpose reverses the axes.
std::optional<Patch> merge_transposes(const Node& outer, PassContext& context) {
  const Node* inner = outer.op == "Transpose" ? feeding_node(outer, context) : nullptr;
  if (!inner || !inner->is("Transpose") || outer.outputs.size() != 1) return std::nullopt;

  const size_t rank = inner->get<Ints>("perm", outer.get<Ints>("perm", {})).size();
  const Ints axes = axes_from(0, rank);
  const Ints first = perm_of(*inner, rank);
  const Ints second = perm_of(outer, rank);
  if (!std::ranges::is_permutation(first, axes) || !std::ranges::is_permutation(second, axes)) {
    return std::nullopt;
  }
  Ints perm;
  for (int64_t axis : second) perm.push_back(first[static_cast<size_t>(axis)]);

  if (std::ranges::is_sorted(perm)) {
    return Patch{&outer, inner, {}, {}, {{outer.outputs[0], inner->inputs[0]}}};
  }
  Patch patch = bypass(outer, *inner);
  patch.nodes[0].attributes["perm"] = perm;
  return patch;
}

std::optional<Patch> merge_reshapes(const Node& outer, PassContext& context) {
  const Node* inner = outer.op == "Reshape" ? feeding_node(outer, context) : nullptr;
  if (!inner || !is_reshaping(*inner)) return std::nullopt;
  Patch patch = bypass(outer, *inner);
  if (outer.get<int64_t>("allowzero", 0) != 0) return patch;

  const auto target = ints_input(outer, 1, context.index());
  if (!target) return std::nullopt;
  if (std::ranges::count(*target, 0) == 0) return patch;
  const auto resolved = resolve_zeros(*target, *inner, context);
  if (!resolved) return std::nullopt;
  patch.nodes[0].inputs[1] = context.add_constant(patch, outer.outputs[0] + "_shape",
                                                  Tensor::of({std::ssize(*resolved)}, *resolved));
  return patch;
}

std::optional<Patch> merge_slices(const Node& outer, PassContext& context) {
  const Node* inner = outer.op == "Slice" ? feeding_node(outer, context) : nullptr;
  if (!inner || !inner->is("Slice")) return std::nullopt;
  auto ranges = slice_ranges(*inner, context);
  const auto outer_ranges = slice_ranges(outer, context);
  if (!ranges || !outer_ranges) return std::nullopt;

  for (const SliceRange& range : *outer_ranges) {
    const auto same_axis = std::ranges::find(*ranges, range.axis, &SliceRange::axis);
    if (same_axis == ranges->end()) {
      ranges->push_back(range);
    } else if (const auto both = compose(*same_axis, range, inner->inputs[0], context)) {
      *same_axis = *both;
    } else {
      return std::nullopt;
    }
  }
  Patch patch = bypass(outer, *inner);
  set_ranges(patch, *ranges, context);
  return patch;
}

}  // namespace burnish
