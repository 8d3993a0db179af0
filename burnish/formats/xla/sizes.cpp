#include "burnish/formats/xla/sizes.h"

#include <algorithm>

#include "burnish/base/checked.h"

namespace burnish::xla {
namespace {

constexpr int64_t kMostElements = 256;

std::string name_of(Builder& builder, const Size& size) {
  if (size.fixed) return builder.ints({*size.fixed});
  if (size.name.empty()) throw InputError("a dynamic size is needed, and not given");
  return size.name;
}

}  // namespace

Size size_of(Builder& builder, const Value& value, int64_t axis) {
  const Size& size = value.size(axis);
  if (size.fixed || !size.name.empty()) return size;
  const int64_t place = value.place(axis);
  return Size::in(builder.add("Shape", {value.name}, {{"start", place}, {"end", place + 1}}));
}

Size combine(Builder& builder, const std::string& op, const Size& a, const Size& b) {
  if (a.fixed && b.fixed) {
    if (op == "Add") return checked_add(*a.fixed, *b.fixed);
    if (op == "Sub") return checked_add(*a.fixed, checked_mul(-1, *b.fixed));
    if (op == "Mul") return checked_mul(*a.fixed, *b.fixed);
    return op == "Min" ? std::min(*a.fixed, *b.fixed) : std::max(*a.fixed, *b.fixed);
  }
  if ((op == "Mul" && a.is(1)) || (op == "Add" && a.is(0))) return b;
  if ((op == "Mul" && b.is(1)) || ((op == "Add" || op == "Sub") && b.is(0))) return a;
  if (op == "Sub" && a.surely_equals(b)) return 0;
  return Size::in(builder.add(op, {name_of(builder, a), name_of(builder, b)}));
}

Size product(Builder& builder, const Value& value, const Ints& axes) {
  Size total = 1;
  for (int64_t axis : axes) total = combine(builder, "Mul", total, size_of(builder, value, axis));
  return total;
}

std::string tensor_of(Builder& builder, const Sizes& sizes) {
  if (const auto values = fixed_values(sizes)) return builder.ints(*values);
  Inputs parts;
  for (const Size& size : sizes) parts.push_back(name_of(builder, size));
  return parts.size() == 1 ? parts[0] : builder.add("Concat", parts, {{"axis", int64_t{0}}});
}

Value value_of(Builder& builder, const Size& size) {
  Value value(name_of(builder, size), DType::i64, {}, {kSpare});
  value.elements = {size};
  return value;
}

Sizes elements_of(Builder& builder, const Value& value) {
  if (!value.elements.empty()) return value.elements;
  const auto count = product(builder, value, plain_order(value.rank())).fixed;
  if (!count || *count > kMostElements) throw InputError("a list of sizes has no small length");
  const Value wide = converted(builder, value, DType::i64);
  const std::string list = filled(builder, reshaped(builder, wide, {*count}));
  const Tensor* one = builder.number_of(wide.name) ? builder.constant_of(wide.name) : nullptr;
  const Tensor* all = one ? one : builder.constant_of(list);
  const Ints known = all ? all->to_ints() : Ints();
  Sizes elements;
  for (int64_t i = 0; i < *count; ++i) {
    if (all) {
      elements.emplace_back(known.at(one ? 0 : static_cast<size_t>(i)));
    } else {
      elements.push_back(
          Size::in(*count == 1 ? list : builder.add("Gather", {list, builder.ints({i})})));
    }
  }
  return elements;
}

std::optional<Ints> fixed_values(const Sizes& sizes) {
  Ints values;
  for (const Size& size : sizes) {
    if (!size.fixed) return std::nullopt;
    values.push_back(*size.fixed);
  }
  return values;
}

Value iota(Builder& builder, const Sizes& sizes, int64_t axis) {
  const Value end = value_of(builder, sizes.at(static_cast<size_t>(axis)));
  const Inputs range = {builder.number(0, DType::i64), filled(builder, end),
                        builder.number(1, DType::i64)};
  return {builder.add("Range", range), DType::i64, sizes, {axis}};
}

}  // namespace burnish::xla
