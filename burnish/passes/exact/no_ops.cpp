// Nodes whose output is one of their inputs.

#include <algorithm>
#include <limits>

#include "burnish/passes/exact/inputs.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// Whether broadcasting the value with `shape` leaves the value's own shape.
bool absorbs(const std::string& value, const Shape& shape, PassContext& context) {
  if (shape.empty()) return true;
  const auto dims = context.type(value).shape;
  return dims && shape.size() <= dims->size() &&
         std::equal(shape.rbegin(), shape.rend(), dims->rbegin(), [](int64_t size, const Dim& dim) {
           return size == 1 || (dim.is_fixed() && dim.size == size);
         });
}

bool is_neutral(const Node& node, size_t position, double neutral, PassContext& context) {
  const Tensor* operand = context.constant_input(node, position);
  return operand && node.has_input(1 - position) && is_filled_with(*operand, neutral) &&
         absorbs(node.inputs[1 - position], operand->shape(), context);
}

bool is_idle_dropout(const Node& node, PassContext& context) {
  if (node.outputs.size() > 1) {
    const std::string& mask = node.outputs[1];
    if (context.index().is_output(mask) || !context.index().readers(mask).empty()) return false;
  }
  const Tensor* training = context.constant_input(node, 2);
  return !node.has_input(2) || (training && is_filled_with(*training, 0));
}

bool is_idle_cast(const Node& node, PassContext& context) {
  const DType from = context.type(node.inputs[0]).dtype;
  return is_numeric(from) && static_cast<int64_t>(from) == node.get<int64_t>("to", 0);
}

// A -1 has no choice if all other sizes stay.
bool is_idle_reshape(const Node& node, PassContext& context) {
  const auto target = ints_input(node, 1, context.index());
  if (!target || std::ranges::count(*target, -1) > 1) return false;
  const bool zero_copies = node.get<int64_t>("allowzero", 0) == 0;
  const auto dims = context.type(node.inputs[0]).shape;
  return dims && std::ranges::equal(*target, *dims, [&](int64_t size, const Dim& dim) {
           return size == -1 || size == dim.size || (size == 0 && zero_copies);
         });
}

bool is_idle_transpose(const Node& node) {
  const Ints* perm = node.find<Ints>("perm");
  int64_t next = 0;
  return perm && !perm->empty() &&
         std::ranges::all_of(*perm, [&](int64_t axis) { return axis == next++; });
}

bool is_idle_slice(const Node& node, PassContext& context) {
  const auto ranges = slice_ranges(node, context);
  return ranges && std::ranges::all_of(*ranges, [&](const SliceRange& range) {
           if (range.step != 1 || range.start > 0) return false;
           if (range.start == 0 && range.end == std::numeric_limits<int64_t>::max()) return true;
           const auto dims = context.type(node.inputs[0]).shape;
           if (!dims || range.axis >= std::ssize(*dims)) return false;
           const Dim& dim = (*dims)[static_cast<size_t>(range.axis)];
           return dim.is_fixed() && range.within(dim.size).start == 0 &&
                  range.within(dim.size).end == dim.size;
         });
}

bool returns_first_input(const Node& node, PassContext& context) {
  const std::string& op = node.op;
  if (op == "Identity") return true;
  if (op == "Concat") return node.inputs.size() == 1;
  if (op == "Dropout") return is_idle_dropout(node, context);
  if (op == "Cast") return is_idle_cast(node, context);
  if (op == "Reshape") return is_idle_reshape(node, context);
  if (op == "Transpose") return is_idle_transpose(node);
  if (op == "Slice") return is_idle_slice(node, context);
  if (op == "Mul" || op == "Div") return is_neutral(node, 1, 1, context);
  if (op == "Add" || op == "Sub") return is_neutral(node, 1, 0, context);
  if (op == "Pad") {
    const auto pads = pad_amounts(node, context);
    return pads && std::ranges::count(*pads, 0) == std::ssize(*pads);
  }
  if (op == "Expand") {
    const auto shape = ints_input(node, 1, context.index());
    return shape && absorbs(node.inputs[0], *shape, context);
  }
  return false;
}

}  // namespace

std::optional<Patch> remove_no_op(const Node& node, PassContext& context) {
  const size_t most_outputs = node.op == "Dropout" ? 2 : 1;
  if (!node.has_input(0) || node.outputs.size() > most_outputs) return std::nullopt;
  const auto same_as = [&](size_t position) {
    return Patch{.replaced = &node, .aliases = {{node.outputs[0], node.inputs[position]}}};
  };
  if (returns_first_input(node, context)) return same_as(0);
  if (node.op == "Mul" && is_neutral(node, 0, 1, context)) return same_as(1);
  if (node.op == "Add" && is_neutral(node, 0, 0, context)) return same_as(1);
  return std::nullopt;
}

}  // namespace burnish
