// The integers that a graph computes from sizes, on their way to a Reshape, an Expand or a Slice.
// A flag is 0 or 1.

#include <algorithm>

#include "burnish/passes/analysis/shape_inference.h"

namespace burnish {
namespace {

Size flag(bool holds, bool fails) { return holds ? 1 : fails ? 0 : Size::unknown(); }

// ONNX rounds integers towards zero, which is down only for those that are not negative.
Size divided(const Size& a, const Size& b, Symbols& symbols) {
  if (const auto exact = exact_quotient(a, b)) return *exact;
  const int64_t divisor = b.fixed().value_or(0);
  return divisor > 0 && symbols.at_most(0, a) ? symbols.floor_quotient(a, divisor)
                                              : Size::unknown();
}

Size computed(const std::string& op, const Sizes& operands, Symbols& symbols) {
  const Size& a = operands.front();
  const Size& b = operands.back();
  if (op == "Where") return a == 1 ? operands[1] : a == 0 ? b : Size::unknown();
  if (op == "Neg") return 0 - a;
  if (op == "Not") return 1 - a;
  if (op == "Abs") return symbols.maximum(a, 0 - a);
  if (op == "Sign") return symbols.at_most(1, a) ? 1 : a == 0 ? 0 : Size::unknown();
  if (operands.size() != 2) return Size::unknown();
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "And" && (a == 0 || b == 0)) return 0;
  if (op == "Mul" || op == "And") return a * b;
  if (op == "Or") return a + b - a * b;
  if (op == "Div") return divided(a, b, symbols);
  if (op == "Mod") return a - divided(a, b, symbols) * b;
  if (op == "Min") return symbols.minimum(a, b);
  if (op == "Max") return symbols.maximum(a, b);
  const bool below = symbols.at_most(a + 1, b);
  const bool above = symbols.at_most(b + 1, a);
  if (op == "Equal") return flag(a - b == 0, below || above);
  if (op == "Less") return flag(below, symbols.at_most(b, a));
  if (op == "Greater") return flag(above, symbols.at_most(a, b));
  if (op == "LessOrEqual") return flag(symbols.at_most(a, b), above);
  if (op == "GreaterOrEqual") return flag(symbols.at_most(b, a), below);
  return Size::unknown();
}

std::optional<Sizes> between(const Sizes& all, const Size& start, const Size& end,
                             Symbols& symbols) {
  const auto first = clamped_bound(start, std::ssize(all), symbols).fixed();
  const auto last = clamped_bound(end, std::ssize(all), symbols).fixed();
  if (!first || !last) return std::nullopt;
  return Sizes(all.begin() + *first, all.begin() + std::max(*first, *last));
}

std::optional<Sizes> picked(const Sizes& all, const Sizes& places) {
  Sizes result;
  for (const Size& place : places) {
    int64_t at = place.fixed().value_or(INT64_MAX);
    if (at < 0) at += std::ssize(all);
    result.push_back(at >= 0 && at < std::ssize(all) ? all[static_cast<size_t>(at)]
                                                     : Size::unknown());
  }
  return result;
}

std::optional<Sizes> elementwise(const Node& node, const std::vector<Sizes>& inputs,
                                 Symbols& symbols) {
  if (std::ranges::any_of(inputs, &Sizes::empty)) return std::nullopt;
  Sizes result(std::ranges::max(inputs, {}, &Sizes::size).size());
  for (size_t i = 0; i < result.size(); ++i) {
    Sizes operands;
    for (const Sizes& input : inputs) operands.push_back(input[i % input.size()]);
    result[i] = computed(node.op, operands, symbols);
  }
  return result;
}

}  // namespace

std::optional<Sizes> output_elements(const Node& node, Inference& known) {
  if (!node.domain.empty() || !node.has_input(0)) return std::nullopt;
  const std::string& op = node.op;
  if (op == "Size") return Sizes{product_of(known.shape(node, 0))};
  if (op == "Shape") {
    return between(known.shape(node, 0), node.get<int64_t>("start", 0),
                   node.get<int64_t>("end", INT64_MAX), known.symbols);
  }
  std::vector<Sizes> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    auto elements = node.has_input(i) ? known.elements(node, i) : Sizes();
    if (!elements) return std::nullopt;
    inputs.push_back(std::move(*elements));
  }
  const Sizes& first = inputs[0];
  if (is_reshaping(node) || op == "Identity") return first;
  if (op == "Cast") {
    const auto to = static_cast<DType>(node.get<int64_t>("to", 0));
    return to == DType::i64 || to == DType::i32 ? std::optional(first) : std::nullopt;
  }
  if (op == "ReduceProd") return Sizes{product_of(first)};
  if (op == "Gather" && inputs.size() == 2) return picked(first, inputs[1]);
  if (op == "Slice") {
    const bool is_plain = inputs.size() >= 3 && inputs[1].size() == 1 && inputs[2].size() == 1 &&
                          (!node.has_input(4) || inputs[4] == Sizes{1});
    return is_plain ? between(first, inputs[1][0], inputs[2][0], known.symbols) : std::nullopt;
  }
  if (op == "Concat") {
    Sizes all;
    for (const Sizes& input : inputs) all.insert(all.end(), input.begin(), input.end());
    return all;
  }
  if (op == "ConstantOfShape") {
    const Tensor* value = node.find<Tensor>("value");
    const auto count = product_of(first).fixed();
    if (!value || value->dtype() != DType::i64 || value->size() != 1 || !count || *count < 0)
      return std::nullopt;
    return Sizes(static_cast<size_t>(*count), value->to_ints()[0]);
  }
  return is_elementwise(node) ? elementwise(node, inputs, known.symbols) : std::nullopt;
}

}  // namespace burnish
