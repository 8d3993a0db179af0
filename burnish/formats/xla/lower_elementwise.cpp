#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

using Pair = std::pair<std::string_view, const char*>;

constexpr auto kComparisons = std::to_array<Pair>({{"EQ", "Equal"},
                                                   {"NE", "Equal"},
                                                   {"LT", "Less"},
                                                   {"LE", "LessOrEqual"},
                                                   {"GT", "Greater"},
                                                   {"GE", "GreaterOrEqual"}});
// ONNX Runtime has these only in float32.
constexpr auto kSingleOnly = std::to_array<std::string_view>(
    {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erf", "Sinh", "Tan"});

int64_t held_axes(const Value& value) {
  return std::ssize(value.order) - std::ranges::count(value.order, kSpare);
}

// The sizes of the result, and an order that holds each axis that some operand has.
std::pair<Sizes, Order> common_layout(const Values& operands, const Value& leader) {
  Sizes sizes = std::ranges::max(operands, {}, &Value::rank).sizes;
  Order all(sizes.size(), kSpare);
  bool led = true;
  for (const Value& operand : operands) {
    if (operand.rank() != 0 && operand.sizes.size() != sizes.size()) {
      throw InputError("its operands have different ranks");
    }
    for (size_t axis = 0; axis < operand.sizes.size(); ++axis) {
      if (!sizes.at(axis).fixed && sizes.at(axis).name.empty())
        sizes.at(axis) = operand.sizes.at(axis);
    }
    for (int64_t axis : operand.order) {
      if (axis == kSpare) continue;
      all.at(static_cast<size_t>(axis)) = axis;
      led = led && leader.place(axis) != kSpare;
    }
  }
  return {sizes, led ? leader.order : all};
}

template <typename Add>
Value elementwise(Builder& builder, const Values& operands, DType dtype, const Add& add) {
  const Value& leader = *std::ranges::max_element(operands, {}, [&](const Value& operand) {
    return std::pair(held_axes(operand), builder.constant_of(operand.name) == nullptr);
  });
  const auto [sizes, order] = common_layout(operands, leader);
  Inputs inputs;
  for (const Value& operand : operands) {
    inputs.push_back(&operand == &leader ? arranged(builder, operand, order)
                                         : arranged_to_broadcast(builder, operand, order));
  }
  return {add(inputs), dtype, sizes, order};
}

// For an operator that takes the operands' own type.
Value directly(Step& step, const std::string& op, const Values& operands,
               Attributes attributes = {}) {
  return elementwise(step.builder, operands, operands.at(0).dtype, [&](const Inputs& inputs) {
    return step.builder.add(op, inputs, attributes);
  });
}

Value like(Step& step, double number) { return scalar(step, number, step.in(0).dtype); }

Value with(Step& step, const std::string& op, const Value& value, double number) {
  return compute(step, op, {value, scalar(step, number, value.dtype)});
}

// A string that can be a template's argument.
template <size_t size>
struct Name {
  constexpr Name(const char (&name)[size]) { std::copy_n(name, size, text.data()); }
  std::array<char, size> text{};
};

template <Name op>
Values as(Step& step) {
  step.in(0);
  return {compute(step, op.text.data(), step.operands)};
}

template <Name op, Name on_booleans>
Values as_or(Step& step) {
  return step.in(0).dtype == DType::boolean ? as<on_booleans>(step) : as<op>(step);
}

template <Name op>
Values bitwise(Step& step) {
  if (step.in(0).dtype == DType::boolean) return as<op>(step);
  return {directly(step, strf("Bitwise{}", op.text.data()), step.operands)};
}

Value compare(Step& step) {
  const std::string_view direction = direction_of(step.op);
  const auto* found = std::ranges::find(kComparisons, direction, &Pair::first);
  if (found == kComparisons.end()) throw InputError("it has no direction");
  const Value result = compute(step, found->second, {step.in(0), step.in(1)});
  return direction == "NE" ? compute(step, "Not", {result}) : result;
}

Value select(Step& step) {
  const auto known = step.builder.number_of(step.in(0).name);
  if (known) return step.in(*known != 0 ? 1 : 2);
  return compute(step, "Where", {step.in(0), step.in(1), step.in(2)});
}

Value clamp(Step& step) {
  return compute(step, "Min", {compute(step, "Max", {step.in(1), step.in(0)}), step.in(2)});
}

Value convert(Step& step) { return converted(step.builder, step.in(0), step.dtype()); }

Value remainder(Step& step) {
  const Values operands = {step.in(0), step.in(1)};
  if (is_float(step.dtype())) return directly(step, "Mod", operands, {{"fmod", int64_t{1}}});
  const Value whole = compute(step, "Mul", {compute(step, "Div", operands), step.in(1)});
  return compute(step, "Sub", {step.in(0), whole});
}

Value rsqrt(Step& step) {
  return compute(step, "Reciprocal", {compute(step, "Sqrt", {step.in(0)})});
}

Value square(Step& step) { return compute(step, "Mul", {step.in(0), step.in(0)}); }

Value cbrt(Step& step) {
  const Value size = with(step, "Pow", compute(step, "Abs", {step.in(0)}), 1.0 / 3);
  return compute(step, "Mul", {compute(step, "Sign", {step.in(0)}), size});
}

// Near zero, where the plain formula loses its digits, x (1 + a x (1 + b x)).
Value near_zero_or(Step& step, double a, double b, const Value& plain) {
  const Value& x = step.in(0);
  const Value inner = with(step, "Add", with(step, "Mul", x, b), 1);
  const Value outer = with(step, "Add", compute(step, "Mul", {with(step, "Mul", x, a), inner}), 1);
  const Value is_near =
      with(step, "Less", compute(step, "Abs", {x}), x.dtype == DType::f64 ? 1e-4 : 2e-2);
  return compute(step, "Where", {is_near, compute(step, "Mul", {x, outer}), plain});
}

Value expm1(Step& step) {
  return near_zero_or(step, 0.5, 1.0 / 3, with(step, "Sub", compute(step, "Exp", {step.in(0)}), 1));
}

Value log1p(Step& step) {
  return near_zero_or(step, -0.5, -2.0 / 3,
                      compute(step, "Log", {with(step, "Add", step.in(0), 1)}));
}

Value erfc(Step& step) {
  return compute(step, "Sub", {like(step, 1), compute(step, "Erf", {step.in(0)})});
}

Value is_finite(Step& step) {
  return with(step, "Less", compute(step, "Abs", {step.in(0)}), INFINITY);
}

Value round_away(Step& step) {
  const Value size = compute(step, "Abs", {step.in(0)});
  const Value whole = compute(step, "Floor", {size});
  const Value up = with(step, "GreaterOrEqual", compute(step, "Sub", {size, whole}), 0.5);
  const Value rounded = compute(step, "Add", {whole, converted(step.builder, up, size.dtype)});
  return compute(step, "Mul", {compute(step, "Sign", {step.in(0)}), rounded});
}

Value atan2(Step& step) {
  const Value& y = step.in(0);
  const Value& x = step.in(1);
  const Value slope =
      compute(step, "Where", {with(step, "Equal", y, 0), y, compute(step, "Div", {y, x})});
  const Value angle = compute(step, "Atan", {slope});
  const Value turn = compute(
      step, "Where",
      {with(step, "Less", y, 0), like(step, -std::numbers::pi), like(step, std::numbers::pi)});
  return compute(step, "Where",
                 {with(step, "Less", x, 0), compute(step, "Add", {angle, turn}), angle});
}

// On the unsigned bits. Shifting by the width or more leaves none.
Value shifted(Step& step, const Value& value, const char* direction) {
  Builder& builder = step.builder;
  const int width = bit_width(value.dtype);
  const DType own = width == 8    ? DType::u8
                    : width == 16 ? DType::u16
                    : width == 32 ? DType::u32
                                  : DType::u64;
  const DType wide = width == 64 ? DType::u64 : DType::u32;
  const auto bits = [&](const Value& part) {
    return converted(builder, converted(builder, part, own), wide);
  };
  const Value moved = directly(step, "BitShift", {bits(value), bits(step.in(1))},
                               {{"direction", std::string(direction)}});
  const Value amount = converted(builder, step.in(1), DType::i64);
  const Value within = compute(
      step, "And", {with(step, "GreaterOrEqual", amount, 0), with(step, "Less", amount, width)});
  const Value kept = compute(
      step, "Where", {within, converted(builder, moved, DType::i64), scalar(step, 0, DType::i64)});
  return converted(builder, kept, value.dtype);
}

Value shift_left(Step& step) { return shifted(step, step.in(0), "LEFT"); }
Value shift_right(Step& step) { return shifted(step, step.in(0), "RIGHT"); }

Value shift_right_signed(Step& step) {
  const Value& x = step.in(0);
  const Value filled =
      directly(step, "BitwiseNot", {shifted(step, directly(step, "BitwiseNot", {x}), "RIGHT")});
  return compute(step, "Where", {with(step, "Less", x, 0), filled, shifted(step, x, "RIGHT")});
}

}  // namespace

std::string_view direction_of(const Op& compare) {
  const std::string_view text = inside(compare.text("comparison_direction"));
  return text.empty() ? compare.words.at(0) : text.substr(text.rfind(' ') + 1);
}

DType computed_type(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype;
}

DType arithmetic_type(DType dtype) {
  if (dtype == DType::u32) return DType::i64;
  return !is_float(dtype) && bit_width(dtype) < 32 ? DType::i32 : dtype;
}

Value scalar(Step& step, double number, DType dtype) {
  return {step.builder.number(number, dtype), dtype, {}};
}

Value compute(Step& step, const std::string& op, Values operands) {
  const bool logical = op == "And" || op == "Or" || op == "Xor" || op == "Not";
  const bool compares =
      std::ranges::any_of(kComparisons, [&](const Pair& pair) { return op == pair.second; });
  const DType own = operands.back().dtype;
  DType dtype = logical ? own : arithmetic_type(own);
  if (std::ranges::count(kSingleOnly, op) > 0) dtype = DType::f32;
  for (size_t i = op == "Where" ? 1 : 0; i < operands.size(); ++i) {
    operands.at(i) = converted(step.builder, operands.at(i), dtype);
  }
  const DType result = compares ? DType::boolean : dtype;
  const Value value = elementwise(step.builder, operands, result, [&](const Inputs& inputs) {
    return step.idioms.add(op, inputs, dtype, result);
  });
  return compares ? value : converted(step.builder, value, own);
}

std::span<const Lowering> elementwise_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"abs", as<"Abs">},
      {"add", as_or<"Add", "Or">},
      {"and", bitwise<"And">},
      {"atan2", single<atan2>},
      {"cbrt", single<cbrt>},
      {"ceil", as<"Ceil">},
      {"chlo.acos", as<"Acos">},
      {"chlo.acosh", as<"Acosh">},
      {"chlo.asin", as<"Asin">},
      {"chlo.asinh", as<"Asinh">},
      {"chlo.atan", as<"Atan">},
      {"chlo.atanh", as<"Atanh">},
      {"chlo.cosh", as<"Cosh">},
      {"chlo.erf", as<"Erf">},
      {"chlo.erfc", single<erfc>},
      {"chlo.sinh", as<"Sinh">},
      {"chlo.square", single<square>},
      {"clamp", single<clamp>},
      {"compare", single<compare>},
      {"convert", single<convert>},
      {"cosine", as<"Cos">},
      {"divide", as<"Div">},
      {"exponential", as<"Exp">},
      {"exponential_minus_one", single<expm1>},
      {"floor", as<"Floor">},
      {"is_finite", single<is_finite>},
      {"log", as<"Log">},
      {"log_plus_one", single<log1p>},
      {"logistic", as<"Sigmoid">},
      {"maximum", as_or<"Max", "Or">},
      {"minimum", as_or<"Min", "And">},
      {"multiply", as_or<"Mul", "And">},
      {"negate", as<"Neg">},
      {"not", bitwise<"Not">},
      {"or", bitwise<"Or">},
      {"power", as<"Pow">},
      {"remainder", single<remainder>},
      {"round_nearest_afz", single<round_away>},
      {"round_nearest_even", as<"Round">},
      {"rsqrt", single<rsqrt>},
      {"select", single<select>},
      {"shift_left", single<shift_left>},
      {"shift_right_arithmetic", single<shift_right_signed>},
      {"shift_right_logical", single<shift_right>},
      {"sign", as<"Sign">},
      {"sine", as<"Sin">},
      {"sqrt", as<"Sqrt">},
      {"subtract", as<"Sub">},
      {"tan", as<"Tan">},
      {"tanh", as<"Tanh">},
      {"xor", bitwise<"Xor">},
  });
  return kLowerings;
}

}  // namespace burnish::xla
