#include <algorithm>
#include <array>
#include <limits>

#include "burnish/base/error.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

constexpr int64_t kLongestSizeList = 64;

// Puts `gap` fills between the elements of one axis.
Value spread(Builder& builder, const Value& value, const std::string& fill, int64_t axis,
             int64_t gap) {
  Order order = plain_order(value.rank());
  std::erase(order, axis);
  order.push_back(axis);
  Order columns = order;
  columns.push_back(kSpare);
  Ints pads(2 * columns.size(), 0);
  pads.back() = gap;
  Ints merged(order.size(), 0);
  merged.back() = -1;
  std::string name =
      builder.add("Pad", {filled(builder, value, columns), builder.ints(pads), fill});
  name = builder.add("Reshape", {name, builder.ints(merged)});
  name = builder.add("Slice", {name, builder.ints({0}), builder.ints({-gap}), builder.ints({-1})});
  Sizes sizes = value.sizes;
  const Size spaced = combine(builder, "Mul", size_of(builder, value, axis), gap + 1);
  sizes.at(at(axis)) = combine(builder, "Sub", spaced, gap);
  return {name, value.dtype, sizes, order};
}

bool is_size_list(const Value& value) {
  const auto shape = fixed_values(value.sizes);
  return is_integer(value.dtype) && shape && element_count(*shape) <= kLongestSizeList;
}

Value constant(Step& step) {
  Tensor tensor = parse_dense(step.op.text("value"), step.op.types.at(0)).cast(step.dtype());
  if (!fixed_values(step.sizes())) throw InputError("its shape is dynamic");
  const Order order = plain_order(std::ssize(tensor.shape()));
  return {step.builder.constant(std::move(tensor)), step.dtype(), step.sizes(), order};
}

Value iota_of(Step& step) {
  const Sizes sizes = step.operands.empty() ? step.sizes() : step.sizes_from(0);
  const Value counts = iota(step.builder, sizes, step.op.integer("dim", "iota_dimension"));
  return converted(step.builder, counts, step.dtype());
}

Value broadcast_in_dim(Step& step) {
  const Sizes sizes = step.operands.size() > 1 ? step.sizes_from(1) : step.sizes();
  Value result = broadcast(step.in(0), sizes, step.op.ints("dims", "broadcast_dimensions"));
  if (step.in(0).elements.size() == 1 && is_size_list(result)) {
    result.elements.assign(at(element_count(*fixed_values(sizes))), step.in(0).elements.at(0));
  }
  return result;
}

Value reshape(Step& step) {
  return reshaped(step.builder, step.in(0),
                  step.operands.size() > 1 ? step.sizes_from(1) : step.sizes());
}

Value transpose(Step& step) { return permuted(step.in(0), step.op.ints("dims", "permutation")); }

Value reverse(Step& step) {
  return reversed(step.builder, step.in(0), step.op.ints("dims", "dimensions"));
}

Value dimension_size(Step& step) {
  const Size size = size_of(step.builder, step.in(0), step.op.integer("dim", "dimension"));
  return converted(step.builder, value_of(step.builder, size), step.dtype());
}

Value concatenate(Step& step) {
  const int64_t axis = step.op.integer("dim", "dimension");
  step.in(0);
  Value result = concatenated(step.builder, step.operands, axis);
  if (axis != 0 || !is_size_list(result)) return result;
  result.elements.clear();
  for (const Value& part : step.operands) {
    std::ranges::copy(elements_of(step.builder, part), std::back_inserter(result.elements));
  }
  return result;
}

Value slice(Step& step) {
  Ints starts = step.op.ints("start_indices");
  Ints ends = step.op.ints("limit_indices");
  Ints strides = step.op.ints("strides");
  for (std::string_view range : split_list(inside(step.op.text("")))) {
    std::string list(range);
    std::ranges::replace(list, ':', ',');
    const Ints numbers = parse_ints(list);
    starts.push_back(numbers.at(0));
    ends.push_back(numbers.at(1));
    strides.push_back(numbers.size() > 2 ? numbers.at(2) : 1);
  }
  std::vector<Cut> cuts;
  const Sizes sizes = step.sizes();
  for (int64_t axis = 0; axis < step.in(0).rank(); ++axis) {
    cuts.push_back(
        {axis, starts.at(at(axis)), ends.at(at(axis)), sizes.at(at(axis)), strides.at(at(axis))});
  }
  return sliced(step.builder, step.in(0), cuts);
}

Value real_dynamic_slice(Step& step) {
  Builder& builder = step.builder;
  const Sizes starts = elements_of(builder, step.in(1));
  const Sizes ends = elements_of(builder, step.in(2));
  const auto strides = fixed_values(elements_of(builder, step.in(3)));
  if (!strides) throw Unsupported("with a dynamic stride");
  std::vector<Cut> cuts;
  for (size_t axis = 0; axis < step.in(0).sizes.size(); ++axis) {
    Size length = step.sizes().at(axis);
    if (!length.fixed && strides->at(axis) == 1)
      length = combine(builder, "Sub", ends.at(axis), starts.at(axis));
    cuts.push_back(
        {static_cast<int64_t>(axis), starts.at(axis), ends.at(axis), length, strides->at(axis)});
  }
  return sliced(builder, step.in(0), cuts);
}

Value pad(Step& step) {
  const Ints before = step.op.ints("low", "edge_padding_low");
  const Ints after = step.op.ints("high", "edge_padding_high");
  return padded(step.builder, step.in(0), step.in(1), {before.begin(), before.end()},
                {after.begin(), after.end()}, step.op.ints("interior", "interior_padding"));
}

Value dynamic_pad(Step& step) {
  Builder& builder = step.builder;
  const auto gaps = fixed_values(elements_of(builder, step.in(4)));
  if (!gaps) throw Unsupported("with dynamic gaps");
  return padded(builder, step.in(0), step.in(1), elements_of(builder, step.in(2)),
                elements_of(builder, step.in(3)), *gaps);
}

}  // namespace

Value sliced(Builder& builder, const Value& value, const std::vector<Cut>& cuts) {
  Value whole = value;
  for (const Cut& cut : cuts) {
    const bool unknown = !cut.length.fixed && cut.length.name.empty();
    if (!unknown || whole.place(cut.axis) != kSpare) continue;
    whole = {filled(builder, value), value.dtype, value.sizes};
  }
  std::string name = whole.name;
  Sizes sizes = whole.sizes;
  Sizes starts;
  Sizes ends;
  Ints places;
  Ints strides;
  for (const Cut& cut : cuts) {
    const bool all =
        cut.start.is(0) && cut.stride == 1 && cut.end.surely_equals(value.size(cut.axis));
    if (!all) sizes.at(at(cut.axis)) = cut.length;
    const int64_t place = whole.place(cut.axis);
    if (all || place == kSpare) continue;
    // Runtimes know the size of this result, and not that of a Slice with a computed start.
    if (cut.length.is(1) && !cut.start.fixed) {
      name = builder.add("Gather", {name, cut.start.name}, {{"axis", place}});
      continue;
    }
    starts.push_back(cut.start);
    ends.push_back(cut.end);
    places.push_back(place);
    strides.push_back(cut.stride);
  }
  if (!places.empty()) {
    name = builder.add("Slice", {name, tensor_of(builder, starts), tensor_of(builder, ends),
                                 builder.ints(places), builder.ints(strides)});
  }
  return {name, value.dtype, sizes, whole.order};
}

Value concatenated(Builder& builder, const Values& parts, int64_t axis) {
  const Value& leader = *std::ranges::max_element(
      parts, {}, [&](const Value& part) { return part.place(axis) != kSpare; });
  const Order order = order_with(leader, {axis});
  Sizes sizes = leader.sizes;
  Size length = 0;
  Inputs inputs;
  for (const Value& part : parts) {
    if (part.size(axis).is(0)) continue;
    inputs.push_back(filled(builder, part, order));
    length = combine(builder, "Add", length, size_of(builder, part, axis));
  }
  if (inputs.empty()) return leader;
  sizes.at(at(axis)) = length;
  const int64_t place = std::ranges::find(order, axis) - order.begin();
  return {inputs.size() == 1 ? inputs.at(0) : builder.add("Concat", inputs, {{"axis", place}}),
          leader.dtype, sizes, order};
}

Value reversed(Builder& builder, const Value& value, const Ints& axes) {
  Ints places;
  for (int64_t axis : axes) places.push_back(value.place(axis));
  std::erase(places, kSpare);
  if (places.empty()) return value;
  const std::string back = builder.ints(Ints(places.size(), -1));
  const std::string end = builder.ints(Ints(places.size(), std::numeric_limits<int64_t>::min()));
  return {builder.add("Slice", {value.name, back, end, builder.ints(places), back}), value.dtype,
          value.sizes, value.order};
}

Value padded(Builder& builder, Value value, const Value& fill, const Sizes& before,
             const Sizes& after, const Ints& gaps) {
  const std::string filler = filled(builder, fill);
  Ints axes;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const int64_t gap = gaps.at(at(axis));
    if (gap > 0 && !value.size(axis).is(1)) value = spread(builder, value, filler, axis, gap);
    if (!before.at(at(axis)).is(0) || !after.at(at(axis)).is(0)) axes.push_back(axis);
  }
  if (axes.empty()) return value;
  const Order order = order_with(value, axes);
  Sizes pads;
  for (const Sizes* side : {&before, &after}) {
    for (int64_t axis : order) pads.push_back(axis == kSpare ? Size(0) : (*side).at(at(axis)));
  }
  Sizes sizes = value.sizes;
  for (int64_t axis : axes) {
    const Size added = combine(builder, "Add", before.at(at(axis)), after.at(at(axis)));
    sizes.at(at(axis)) = combine(builder, "Add", size_of(builder, value, axis), added);
  }
  return {builder.add("Pad", {filled(builder, value, order), tensor_of(builder, pads), filler}),
          value.dtype, sizes, order};
}

std::span<const Lowering> shape_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"broadcast_in_dim", single<broadcast_in_dim>},
      {"concatenate", single<concatenate>},
      {"constant", single<constant>},
      {"dynamic_broadcast_in_dim", single<broadcast_in_dim>},
      {"dynamic_iota", single<iota_of>},
      {"dynamic_pad", single<dynamic_pad>},
      {"dynamic_reshape", single<reshape>},
      {"get_dimension_size", single<dimension_size>},
      {"iota", single<iota_of>},
      {"pad", single<pad>},
      {"real_dynamic_slice", single<real_dynamic_slice>},
      {"reshape", single<reshape>},
      {"reverse", single<reverse>},
      {"slice", single<slice>},
      {"transpose", single<transpose>},
  });
  return kLowerings;
}

}  // namespace burnish::xla
