#include <algorithm>
#include <array>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

struct Combiner {
  std::string_view name;
  const char* reduction;
  const char* op;
  double neutral;
};

// Booleans are reduced as integers.
constexpr auto kCombiners = std::to_array<Combiner>({
    {"add", "ReduceSum", "Add", 0},
    {"multiply", "ReduceProd", "Mul", 1},
    {"maximum", "ReduceMax", "Max", -INFINITY},
    {"minimum", "ReduceMin", "Min", INFINITY},
    {"or", "ReduceMax", "Max", 0},
    {"and", "ReduceMin", "Min", 1},
});

const Combiner& combiner_for(const Region& region, DType dtype) {
  const std::string name = combiner_of(region);
  const auto* found = std::ranges::find(kCombiners, name, &Combiner::name);
  const bool on_bits = (name == "or" || name == "and") && dtype != DType::boolean;
  if (found == kCombiners.end() || on_bits) throw Unsupported("with a function of its own");
  return *found;
}

Value with_start(Step& step, const Combiner& combiner, const Value& value, const Value& start) {
  if (step.builder.number_of(start.name) == combiner.neutral) return value;
  return compute(step, combiner.op, {value, converted(step.builder, start, value.dtype)});
}

// The tensor has kept these axes of the value, with size 1.
Value without_axes(const std::string& name, DType dtype, const Value& value, const Order& order,
                   const Ints& axes) {
  Sizes sizes;
  Ints renumbered;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const bool kept = std::ranges::count(axes, axis) == 0;
    renumbered.push_back(kept ? std::ssize(sizes) : kSpare);
    if (kept) sizes.push_back(value.size(axis));
  }
  Order left;
  for (int64_t axis : order) left.push_back(axis == kSpare ? kSpare : renumbered.at(at(axis)));
  return {name, dtype, sizes, left};
}

// Counted from the last.
int64_t place_in(const Order& order, int64_t axis) {
  return std::ranges::find(order, axis) - order.end();
}

Value reduced(Step& step, const char* reduction, const Value& operand, const Ints& axes) {
  Builder& builder = step.builder;
  const Value value = converted(builder, operand, arithmetic_type(operand.dtype));
  const Order order = order_with(value);
  Ints places;
  for (int64_t axis : axes) {
    if (!value.size(axis).is(1)) places.push_back(place_in(order, axis));
  }
  std::ranges::sort(places);
  std::string name = filled(builder, value, order);
  if (!places.empty()) {
    name = builder.add(reduction, {name, builder.ints(places)});
    if (const Size count = product(builder, value, axes); count.fixed)
      step.idioms.note_sum(name, *count.fixed);
  }
  return without_axes(name, value.dtype, value, order, axes);
}

// JAX's argmax and argmin: the better value wins, then a NaN, then the lower index.
Values reduce_with_index(Step& step, const Ints& axes) {
  const Region& region = step.op.regions.at(0);
  const Inputs usual = {"compare", "compare", "or",     "compare", "compare",
                        "and",     "or",      "select", "select",  "return"};
  if (step.operands.size() != 4 || axes.size() != 1 ||
      !std::ranges::equal(region.ops, usual, {}, &Op::name) ||
      region.ops.at(0).operands !=
          Inputs{region.arguments.at(0).name, region.arguments.at(2).name} ||
      direction_of(region.ops.at(4)) != "LT") {
    throw Unsupported("with a function of its own");
  }
  Builder& builder = step.builder;
  const bool largest = direction_of(region.ops.at(0)) == "GT";
  const DType dtype = arithmetic_type(step.in(0).dtype);
  const Value value = converted(builder, step.in(0), dtype);
  const Value& indices = step.in(1);
  const Order order = order_with(value, axes);
  const Attributes along = {{"axis", place_in(order, axes.at(0))}};
  std::string name =
      builder.add(largest ? "ArgMax" : "ArgMin", {filled(builder, value, order)}, along);
  const Node* cast = builder.producer(indices.name, "Cast");
  const bool counts = indices.order == Order{axes.at(0)} &&
                      builder.producer(cast ? cast->inputs.at(0) : indices.name, "Range");
  if (!counts) name = builder.add("GatherElements", {filled(builder, indices, order), name}, along);
  const Value place = without_axes(name, counts ? DType::i64 : indices.dtype, value, order, axes);
  const Value best = reduced(step, largest ? "ReduceMax" : "ReduceMin", value, axes);
  return {converted(builder, best, step.dtype(0)), converted(builder, place, step.dtype(1))};
}

Values reduce(Step& step) {
  const Ints axes = step.op.ints("dimensions");
  if (step.operands.size() > 2) return reduce_with_index(step, axes);
  const Combiner& combiner = combiner_for(step.op.regions.at(0), step.dtype());
  const Value result = reduced(step, combiner.reduction, step.in(0), axes);
  return {converted(step.builder, with_start(step, combiner, result, step.in(1)), step.dtype())};
}

// An entry for each axis.
struct Window {
  Sizes widths;
  Ints strides;
  Ints dilations;
  Ints spacings;
  Sizes before;
  Sizes after;

  bool moves(int64_t axis) const {
    const size_t i = at(axis);
    return !widths.at(i).is(1) || strides.at(i) != 1 || !before.at(i).is(0) || !after.at(i).is(0);
  }
};

Window window_of(Step& step) {
  const size_t rank = step.in(0).sizes.size();
  const auto list = [&](size_t operand, std::string_view key, int64_t usual, size_t count) {
    const Ints given = step.op.ints(key);
    Sizes sizes = step.operands.size() > 2 ? elements_of(step.builder, step.in(operand))
                                           : Sizes(given.begin(), given.end());
    sizes.resize(count, usual);
    return sizes;
  };
  const auto fixed = [&](size_t operand, std::string_view key) {
    if (const auto values = fixed_values(list(operand, key, 1, rank))) return *values;
    throw Unsupported("with a dynamic stride or dilation");
  };
  Window window{list(2, "window_dimensions", 1, rank), fixed(3, "window_strides"),
                fixed(5, "window_dilations"), fixed(4, "base_dilations")};
  const Sizes pads = list(6, "padding", 0, 2 * rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    window.before.push_back(pads.at(2 * axis));
    window.after.push_back(pads.at(2 * axis + 1));
  }
  return window;
}

// JAX's cumsum is a window as long as its axis, padded on one side to keep the length.
std::optional<Value> running_sum(Step& step, const Value& value, const Window& window,
                                 const Ints& moving) {
  if (moving.size() != 1 || !all_ones(window.strides) || !all_ones(window.dilations) ||
      !all_ones(window.spacings))
    return std::nullopt;
  Builder& builder = step.builder;
  const size_t axis = at(moving.at(0));
  const bool backwards = window.before.at(axis).is(0);
  const Size length = size_of(builder, value, moving.at(0));
  const Size& pad = backwards ? window.after.at(axis) : window.before.at(axis);
  const bool whole = length.fixed
                         ? window.widths.at(axis).is(*length.fixed) && pad.is(*length.fixed - 1)
                         : !window.widths.at(axis).fixed && !pad.fixed;
  if (!whole || (!backwards && !window.after.at(axis).is(0))) return std::nullopt;
  const Order order = order_with(value, moving);
  const std::string along =
      builder.number(static_cast<double>(place_in(order, moving.at(0))), DType::i64);
  return Value(builder.add("CumSum", {filled(builder, value, order), along},
                           {{"reverse", int64_t{backwards}}}),
               value.dtype, value.sizes, order);
}

// Two axes that the window does not move along come first, as the batch and the channels.
Order pooling_order(const Value& value, const Window& window, const Ints& moving) {
  Order order = order_with(value, moving);
  const auto is_still = [&](int64_t axis) { return axis == kSpare || !window.moves(axis); };
  if (order.size() > 2 && is_still(order.at(0)) && is_still(order.at(1))) return order;
  order = plain_order(value.rank());
  std::ranges::stable_partition(order, is_still);
  for (auto still = value.rank() - std::ssize(moving); still < 2; ++still)
    order.insert(order.begin(), kSpare);
  return order;
}

Value pooled(Step& step, Value value, const Window& window, const Ints& moving, bool sums) {
  Builder& builder = step.builder;
  const auto widths = fixed_values(window.widths);
  if (!widths) throw Unsupported("with a dynamic window");
  // A pool's own padding must be fixed, and narrower than its window.
  bool pads_itself = all_ones(window.spacings);
  for (int64_t axis : moving) {
    for (const Size& pad : {window.before.at(at(axis)), window.after.at(at(axis))}) {
      pads_itself =
          pads_itself && pad.fixed && *pad.fixed >= 0 && *pad.fixed < (*widths).at(at(axis));
    }
  }
  if (!pads_itself) {
    Ints gaps;
    for (int64_t spacing : window.spacings) gaps.push_back(spacing - 1);
    value = padded(builder, value, scalar(step, sums ? 0 : -INFINITY, value.dtype), window.before,
                   window.after, gaps);
  }
  const Order order = pooling_order(value, window, moving);
  const auto spatial = [&](const Ints& all, int64_t usual) {
    Ints some;
    for (int64_t axis : std::span(order).subspan(2))
      some.push_back(axis == kSpare ? usual : all.at(at(axis)));
    return some;
  };
  Attributes attributes = {{"kernel_shape", spatial(*widths, 1)},
                           {"strides", spatial(window.strides, 1)}};
  if (!all_ones(window.dilations)) attributes["dilations"] = spatial(window.dilations, 1);
  if (pads_itself) {
    Ints pads = spatial(*fixed_values(window.before), 0);
    std::ranges::copy(spatial(*fixed_values(window.after), 0), std::back_inserter(pads));
    attributes["pads"] = pads;
  }
  if (sums) attributes["count_include_pad"] = int64_t{1};
  Sizes sizes = step.sizes();
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    if (!window.moves(axis)) sizes.at(at(axis)) = value.size(axis);
  }
  Value result(
      builder.add(sums ? "AveragePool" : "MaxPool", {filled(builder, value, order)}, attributes),
      value.dtype, sizes, order);
  if (!sums) return result;
  return compute(step, "Mul",
                 {result, scalar(step, static_cast<double>(element_count(*widths)), value.dtype)});
}

Value reduce_window(Step& step) {
  if (step.op.results.size() != 1) throw Unsupported("with several operands");
  Builder& builder = step.builder;
  const Region& region = step.op.regions.empty()
                             ? step.function(step.op.symbol("called_computations"))
                             : step.op.regions.at(0);
  const Combiner& combiner = combiner_for(region, step.dtype());
  const std::string_view op = combiner.op;
  if (op == "Mul") throw Unsupported("with a product");
  const Window window = window_of(step);
  Ints moving = plain_order(step.in(0).rank());
  std::erase_if(moving, [&](int64_t axis) {
    return !window.moves(axis) && window.spacings.at(at(axis)) == 1;
  });

  const DType dtype = arithmetic_type(step.dtype());
  std::optional<Value> result = converted(builder, step.in(0), dtype);
  if (!moving.empty()) {
    const Value value = *result;
    result = op == "Add" ? running_sum(step, value, window, moving) : std::nullopt;
    if (!result) {
      // Runtimes have average pools only in float32, and no pool for the minimum.
      result =
          converted(builder, value, op == "Add" || dtype == DType::f32 ? DType::f32 : DType::f64);
      if (op == "Min") result = compute(step, "Neg", {*result});
      result = pooled(step, *result, window, moving, op == "Add");
      if (op == "Min") result = compute(step, "Neg", {*result});
      if (op == "Add" && !is_float(dtype)) result = compute(step, "Round", {*result});
    }
  }
  return converted(builder, with_start(step, combiner, *result, step.in(1)), step.dtype());
}

}  // namespace

std::string combiner_of(const Region& region) {
  if (region.arguments.size() != 2 || region.ops.size() != 2) return "";
  const Op& op = region.ops.at(0);
  const Inputs arguments = {region.arguments.at(0).name, region.arguments.at(1).name};
  const bool plain = std::ranges::is_permutation(op.operands, arguments) &&
                     region.ops.at(1).operands == op.results;
  return plain ? op.name : "";
}

std::span<const Lowering> reduction_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"dynamic_reduce_window", single<reduce_window>},
      {"reduce", reduce},
      {"reduce_window", single<reduce_window>},
  });
  return kLowerings;
}

}  // namespace burnish::xla
