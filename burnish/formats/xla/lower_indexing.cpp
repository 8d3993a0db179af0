// Reading and writing at computed positions. StableHLO moves a window that would stick out back
// inside, except in a scatter, which drops it.

#include <algorithm>
#include <array>
#include <map>

#include "burnish/base/error.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

bool has(const Ints& axes, int64_t axis) { return std::ranges::count(axes, axis) > 0; }

Ints axes_without(int64_t rank, const Ints& some, const Ints& others = {}) {
  Ints axes = plain_order(rank);
  std::erase_if(axes, [&](int64_t axis) { return has(some, axis) || has(others, axis); });
  return axes;
}

Cut window(Builder& builder, const Value& value, int64_t axis, Size start, const Size& length) {
  const Size room = combine(builder, "Sub", size_of(builder, value, axis), length);
  if (room.is(0) || start.is(0)) return {axis, 0, length, length};
  start = combine(builder, "Min", combine(builder, "Max", start, 0), room);
  return {axis, start, combine(builder, "Add", start, length), length};
}

Size start_of(Step& step, size_t operand) {
  return elements_of(step.builder, step.in(operand)).at(0);
}

Value dynamic_slice(Step& step) {
  const Ints lengths = step.op.ints("sizes", "slice_sizes");
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < step.in(0).rank(); ++axis) {
    cuts.push_back(
        window(step.builder, step.in(0), axis, start_of(step, at(axis) + 1), lengths.at(at(axis))));
  }
  return sliced(step.builder, step.in(0), cuts);
}

// Along each axis in turn: what is before the window, the window, and what is after it.
Value updated(Step& step, const Value& value, int64_t axis) {
  Builder& builder = step.builder;
  const Value& update = step.in(1);
  if (axis == value.rank()) return update;
  const Size whole = size_of(builder, value, axis);
  const Size length = size_of(builder, update, axis);
  if (whole.surely_equals(length)) return updated(step, value, axis + 1);
  const Cut cut = window(builder, value, axis, start_of(step, at(axis) + 2), length);
  const Cut rest{axis, cut.end, whole, combine(builder, "Sub", whole, cut.end)};
  Value result = concatenated(
      builder,
      {sliced(builder, value, {{axis, 0, cut.start, cut.start}}),
       updated(step, sliced(builder, value, {cut}), axis + 1), sliced(builder, value, {rest})},
      axis);
  result.sizes.at(at(axis)) = whole;
  return {result.name, result.dtype, result.sizes, result.order};
}

Value dynamic_update_slice(Step& step) { return updated(step, step.in(0), 0); }

// How the axes of a gather's result, or of a scatter's updates, relate to those of the operand.
struct Indexing {
  Ints windows;           // its axes that run along a window
  Ints dropped;           // the operand's axes that have no window
  Ints indexed;           // the operand's axis for each part of an index
  Ints batching;          // the operand's axes that move with an axis of the indices,
  Ints batching_indices;  // and those axes
  int64_t vector_axis;    // of the indices
};

// By the operand's axis, the position where each window starts, as an i64 value of these sizes.
std::map<int64_t, Value> starts_of(Step& step, const Indexing& indexing, const Sizes& sizes) {
  Builder& builder = step.builder;
  const Value indices = converted(builder, step.in(1), DType::i64);
  Ints spread = axes_without(std::ssize(sizes), indexing.windows);
  const bool has_vector = indexing.vector_axis < indices.rank();
  if (indexing.vector_axis < 0 || indexing.vector_axis > std::ssize(spread))
    throw InputError("its index vector has no axis");
  if (has_vector) spread.insert(spread.begin() + indexing.vector_axis, kSpare);
  std::map<int64_t, Value> starts;
  for (int64_t part = 0; part < std::ssize(indexing.indexed); ++part) {
    const Value one = has_vector
                          ? sliced(builder, indices, {{indexing.vector_axis, part, part + 1, 1}})
                          : indices;
    starts[indexing.indexed.at(at(part))] = broadcast(one, sizes, spread);
  }
  for (size_t i = 0; i < indexing.batching.size(); ++i) {
    starts[indexing.batching.at(i)] =
        iota(builder, sizes, spread.at(at(indexing.batching_indices.at(i))));
  }
  return starts;
}

// The result's sizes: those of the windows, and between them those of the indices.
Sizes gathered_sizes(Step& step, const Indexing& indexing, const Ints& windowed,
                     const Sizes& lengths) {
  Sizes sizes(step.sizes().size());
  const Ints outer = axes_without(std::ssize(sizes), indexing.windows);
  const Ints from = axes_without(step.in(1).rank(), {indexing.vector_axis});
  for (size_t i = 0; i < outer.size(); ++i)
    sizes.at(at(outer.at(i))) = size_of(step.builder, step.in(1), from.at(i));
  for (size_t i = 0; i < windowed.size(); ++i)
    sizes.at(at(indexing.windows.at(i))) = lengths.at(at(windowed.at(i)));
  return sizes;
}

// Reads the operand at these positions. `result_axes` has the result's axis for each other one.
Value read_at(Step& step, const Value& operand, const std::map<int64_t, Value>& positions,
              const Ints& result_axes, const Sizes& sizes) {
  Builder& builder = step.builder;
  Order space;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const auto varies = [&](const auto& entry) { return entry.second.place(axis) != kSpare; };
    if (std::ranges::any_of(positions, varies)) space.push_back(axis);
  }
  const auto in_result = [&](int64_t axis) {
    return axis == kSpare ? kSpare : result_axes.at(at(axis));
  };
  Order order;
  if (positions.size() == 1) {
    const auto& [axis, position] = *positions.begin();
    const Order own = order_with(operand, {axis});
    for (int64_t held : own) {
      if (held != axis) order.push_back(in_result(held));
      if (held == axis) order.insert(order.end(), space.begin(), space.end());
    }
    const int64_t place = std::ranges::find(own, axis) - own.begin();
    return {
        builder.add("Gather", {filled(builder, operand, own), arranged(builder, position, space)},
                    {{"axis", place}}),
        operand.dtype, sizes, order};
  }
  Order own;
  Inputs columns;
  order = space;
  space.push_back(kSpare);
  for (const auto& [axis, position] : positions) {
    own.push_back(axis);
    columns.push_back(filled(builder, position, space));
  }
  for (int64_t axis : axes_without(operand.rank(), Ints(own))) {
    own.push_back(axis);
    order.push_back(in_result(axis));
  }
  const std::string table = builder.add("Concat", columns, {{"axis", int64_t{-1}}});
  return {builder.add("GatherND", {filled(builder, operand, own), table}), operand.dtype, sizes,
          order};
}

Value gather(Step& step) {
  Builder& builder = step.builder;
  const Op& op = step.op;
  const Indexing indexing{op.ints("offset_dims"),
                          op.ints("collapsed_slice_dims"),
                          op.ints("start_index_map"),
                          op.ints("operand_batching_dims"),
                          op.ints("start_indices_batching_dims"),
                          op.integer("index_vector_dim")};
  const Value& operand = step.in(0);
  const Ints fixed = op.ints("slice_sizes");
  const Sizes lengths = step.operands.size() > 2 ? elements_of(builder, step.in(2))
                                                 : Sizes(fixed.begin(), fixed.end());
  const Ints windowed = axes_without(operand.rank(), indexing.dropped, indexing.batching);
  const Sizes sizes = gathered_sizes(step, indexing, windowed, lengths);
  Ints result_axes(operand.sizes.size(), kSpare);
  for (size_t i = 0; i < windowed.size(); ++i)
    result_axes.at(at(windowed.at(i))) = indexing.windows.at(i);

  // With one index, it is a slice. JAX writes x[:, 1:] so when the batch is symbolic.
  const bool is_slice = indexing.windows.size() == sizes.size();
  const Sizes index = is_slice ? elements_of(builder, step.in(1)) : Sizes();
  auto starts = is_slice ? std::map<int64_t, Value>() : starts_of(step, indexing, sizes);
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    const Size& length = lengths.at(at(axis));
    const auto part = at(std::ranges::find(indexing.indexed, axis) - indexing.indexed.begin());
    const Size room = combine(builder, "Sub", size_of(builder, operand, axis), length);
    if (room.is(0)) starts.erase(axis);
    if (!starts.contains(axis)) {
      cuts.push_back(
          window(builder, operand, axis, part < index.size() ? index.at(part) : Size(0), length));
    } else if (!has(indexing.batching, axis)) {
      Value& start = starts[axis];
      start = compute(
          step, "Min",
          {compute(step, "Max", {start, scalar(step, 0, DType::i64)}), value_of(builder, room)});
      if (!length.is(1))
        start = compute(step, "Add", {start, iota(builder, sizes, result_axes.at(at(axis)))});
    }
  }
  const Value part = sliced(builder, operand, cuts);
  return starts.empty() ? broadcast(part, sizes, result_axes)
                        : read_at(step, part, starts, result_axes, sizes);
}

std::string scatter_reduction(const Region& region) {
  if (region.ops.size() == 1 && region.ops.at(0).operands == Inputs{region.arguments.at(1).name}) {
    return "none";
  }
  const std::string combiner = combiner_of(region);
  if (combiner == "add") return "add";
  if (combiner == "multiply" || combiner == "maximum" || combiner == "minimum")
    return combiner.substr(0, 3);
  throw Unsupported("with a function of its own");
}

// Writes into the flattened operand, which has one more element for what is dropped.
Value scatter(Step& step) {
  if (step.operands.size() != 3) throw Unsupported("with several operands");
  Builder& builder = step.builder;
  const Op& op = step.op;
  const Indexing indexing{op.ints("update_window_dims"),
                          op.ints("inserted_window_dims"),
                          op.ints("scatter_dims_to_operand_dims"),
                          op.ints("input_batching_dims"),
                          op.ints("scatter_indices_batching_dims"),
                          op.integer("index_vector_dim")};
  const Value operand = converted(builder, step.in(0), arithmetic_type(step.dtype()));
  const Value updates = converted(builder, step.in(2), operand.dtype);
  Sizes sizes;
  for (int64_t axis = 0; axis < updates.rank(); ++axis)
    sizes.push_back(size_of(builder, updates, axis));
  const auto starts = starts_of(step, indexing, sizes);
  const Ints windowed = axes_without(operand.rank(), indexing.dropped, indexing.batching);

  const Value zero = scalar(step, 0, DType::i64);
  Value position = broadcast(zero, sizes, {});
  Value is_inside = scalar(step, 1, DType::boolean);
  Sizes own;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    own.push_back(size_of(builder, operand, axis));
    position = compute(step, "Mul", {position, value_of(builder, own.back())});
    Size length = 1;
    if (has(windowed, axis)) {
      const int64_t along =
          indexing.windows.at(at(std::ranges::find(windowed, axis) - windowed.begin()));
      length = sizes.at(at(along));
      position = compute(step, "Add", {position, iota(builder, sizes, along)});
    }
    if (!starts.contains(axis)) continue;
    const Value& start = starts.at(axis);
    const Value room = value_of(builder, combine(builder, "Sub", own.back(), length));
    is_inside = compute(step, "And", {is_inside, compute(step, "GreaterOrEqual", {start, zero})});
    is_inside = compute(step, "And", {is_inside, compute(step, "LessOrEqual", {start, room})});
    position = compute(step, "Add", {position, start});
  }
  const Size count = product(builder, operand, plain_order(operand.rank()));
  position = compute(step, "Where", {is_inside, position, value_of(builder, count)});

  const auto flat = [&](const Value& value) {
    return builder.add("Reshape", {filled(builder, value), builder.ints({-1})});
  };
  std::string name = builder.add("Pad", {flat(operand), builder.ints({0, 1})});
  name = builder.add("ScatterElements", {name, flat(position), flat(updates)},
                     {{"reduction", scatter_reduction(op.regions.at(0))}});
  name = builder.add("Slice", {name, builder.ints({0}), builder.ints({-1})});
  name = builder.add("Reshape", {name, tensor_of(builder, own)});
  return converted(builder, {name, operand.dtype, own}, step.dtype());
}

}  // namespace

std::span<const Lowering> indexing_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"dynamic_gather", single<gather>},
      {"dynamic_slice", single<dynamic_slice>},
      {"dynamic_update_slice", single<dynamic_update_slice>},
      {"gather", single<gather>},
      {"scatter", single<scatter>},
  });
  return kLowerings;
}

}  // namespace burnish::xla
