// Shape, Size, and picks from a Shape, where the sizes that they yield are fixed.

#include <limits>

#include "burnish/passes/exact/inputs.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

using Dims = std::vector<Dim>;

Dims part_of(const Dims& dims, const SliceRange& range) {
  const SliceRange part = range.within(std::ssize(dims));
  return {dims.begin() + part.start, dims.begin() + part.end};
}

// The axes that a Shape node reports.
std::optional<Dims> reported_dims(const Node* node, PassContext& context) {
  if (!node || !node->is("Shape")) return std::nullopt;
  const auto dims = context.type(node->inputs[0]).shape;
  if (!dims) return std::nullopt;
  return part_of(*dims, {.start = node->get<int64_t>("start", 0),
                         .end = node->get<int64_t>("end", std::numeric_limits<int64_t>::max())});
}

std::optional<Tensor> sizes_of(const Dims& dims) {
  const auto sizes = fixed_shape({.shape = dims});
  if (!sizes) return std::nullopt;
  return Tensor::of({std::ssize(*sizes)}, *sizes);
}

std::optional<Tensor> element_total(const Node& size, PassContext& context) {
  const auto shape = fixed_shape(context.type(size.inputs[0]));
  if (!shape) return std::nullopt;
  return Tensor::scalar(element_count(*shape));
}

std::optional<Tensor> gathered_sizes(const Node& gather, PassContext& context) {
  const auto dims = reported_dims(feeding_node(gather, context), context);
  const auto indices = dims ? ints_input(gather, 1, context.index()) : std::nullopt;
  if (!indices || !normalized_axis(gather.get<int64_t>("axis", 0), 1)) return std::nullopt;
  Ints sizes;
  for (int64_t index : *indices) {
    const auto axis = normalized_axis(index, dims->size());
    if (!axis || !(*dims)[*axis].is_fixed()) return std::nullopt;
    sizes.push_back((*dims)[*axis].size);
  }
  return Tensor::of(context.constant_input(gather, 1)->shape(), sizes);
}

std::optional<Tensor> sliced_sizes(const Node& slice, PassContext& context) {
  const auto dims = reported_dims(feeding_node(slice, context), context);
  const auto ranges = dims ? slice_ranges(slice, context) : std::nullopt;
  if (!ranges || ranges->size() != 1) return std::nullopt;
  const SliceRange& range = ranges->front();
  if (range.axis != 0 || range.step != 1) return std::nullopt;
  return sizes_of(part_of(*dims, range));
}

std::optional<Tensor> fixed_value(const Node& node, PassContext& context) {
  if (node.op == "Size") return element_total(node, context);
  if (node.op == "Gather") return gathered_sizes(node, context);
  if (node.op == "Slice") return sliced_sizes(node, context);
  const auto dims = reported_dims(&node, context);
  return dims ? sizes_of(*dims) : std::nullopt;
}

}  // namespace

std::optional<Patch> fold_shape(const Node& node, PassContext& context) {
  if (!node.has_input(0) || node.outputs.size() != 1) return std::nullopt;
  const auto value = fixed_value(node, context);
  if (!value) return std::nullopt;
  return Patch{.replaced = &node, .constants = {{node.outputs[0], *value}}};
}

}  // namespace burnish
