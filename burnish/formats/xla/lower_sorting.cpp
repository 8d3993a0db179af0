#include <algorithm>
#include <array>
#include <set>

#include "burnish/base/error.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

// Ties keep their order. Gives the values and their places.
Inputs top_of(Builder& builder, const Value& value, int64_t axis, const Size& count, bool largest) {
  return builder.add_node("TopK",
                          {filled(builder, converted(builder, value, arithmetic_type(value.dtype))),
                           tensor_of(builder, {count})},
                          {{"axis", axis}, {"largest", int64_t{largest}}}, 2);
}

Values top_k(Step& step) {
  const Value& value = step.in(0);
  if (value.rank() == 0) throw InputError("its operand has no axis");
  Sizes sizes = value.sizes;
  sizes.back() = step.operands.size() > 1 ? elements_of(step.builder, step.in(1)).at(0)
                                          : step.sizes().at(sizes.size() - 1);
  const Inputs top = top_of(step.builder, value, -1, sizes.back(), true);
  return {converted(step.builder, {top.at(0), arithmetic_type(value.dtype), sizes}, step.dtype(0)),
          converted(step.builder, {top.at(1), DType::i64, sizes}, step.dtype(1))};
}

// JAX compares the first operand alone, after it has made all zeros and all NaNs alike.
bool sorts_downwards(const Region& region) {
  const auto refuse = [] { return Unsupported("with a comparison of its own"); };
  if (region.ops.size() < 2 || region.ops.at(region.ops.size() - 2).name != "compare")
    throw refuse();
  std::set<std::string> from_first = {region.arguments.at(0).name};
  for (const Op& op : region.ops) {
    if (op.name != "compare" && op.name != "select" && op.name != "constant" && op.name != "return")
      throw refuse();
    for (const Argument& other :
         std::span(region.arguments).subspan(std::min<size_t>(2, region.arguments.size()))) {
      if (std::ranges::count(op.operands, other.name) > 0) throw refuse();
    }
    if (op.name == "select" && from_first.contains(op.operands.at(2)))
      from_first.insert(op.results.at(0));
  }
  const Op& compare = region.ops.at(region.ops.size() - 2);
  return direction_of(compare).starts_with('G') == from_first.contains(compare.operands.at(0));
}

Values sort(Step& step) {
  Builder& builder = step.builder;
  const int64_t given = step.op.text("dimension").empty() ? -1 : step.op.integer("dimension");
  const int64_t axis = given < 0 ? given + step.in(0).rank() : given;
  const Inputs top = top_of(builder, step.in(0), axis, size_of(builder, step.in(0), axis),
                            sorts_downwards(step.op.regions.at(0)));
  Values results;
  for (const Value& value : step.operands) {
    results.emplace_back(
        builder.add("GatherElements", {filled(builder, value), top.at(1)}, {{"axis", axis}}),
        value.dtype, value.sizes);
  }
  return results;
}

}  // namespace

std::span<const Lowering> sorting_lowerings() {
  static constexpr auto kLowerings =
      std::to_array<Lowering>({{"chlo.top_k", top_k}, {"sort", sort}});
  return kLowerings;
}

}  // namespace burnish::xla
