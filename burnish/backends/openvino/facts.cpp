#include "burnish/backends/openvino/facts.h"

#include <algorithm>
#include <cmath>
#include "burnish/ir/operators.h"

namespace burnish::openvino {
namespace {

Fact fact_of_attribute(const Node& node) {
  const auto value = value_attribute(node);
  return value ? fact_of(*value) : Fact{DType::f32, Origin::constants};
}

DType result_type(const Node& node, size_t output, const std::vector<Fact>& operands) {
  const auto operand = [&](size_t i, DType fallback = DType::f32) {
    return node.has_input(i) ? operands[i].dtype : fallback;
  };
  const auto named = [&](std::string_view key, DType fallback) {
    return static_cast<DType>(node.get<int64_t>(key, static_cast<int64_t>(fallback)));
  };
  const std::string& op = node.op;
  if (!node.domain.empty()) return DType::f32;
  if (has_trait(node, trait::gives_bool) || (op == "Dropout" && output > 0)) return DType::boolean;
  if (has_trait(node, trait::gives_i64)) return DType::i64;
  if (output > 0 && (op == "TopK" || op == "MaxPool" || op == "Unique")) return DType::i64;
  if (op == "MatMulInteger" || op == "ConvInteger") return DType::i32;
  if (op == "Where" || op == "CastLike" || op == "DequantizeLinear") return operand(1);
  if (op == "OneHot") return operand(2);
  if (op == "QuantizeLinear") return operand(2, DType::u8);
  if (op == "DynamicQuantizeLinear") return output == 1 ? DType::f32 : DType::u8;
  if (op == "Multinomial") return named("dtype", DType::i32);
  return named(op == "Cast" ? "to" : "dtype", operand(0));
}

}  // namespace

Fact fact_of(const Tensor& constant) {
  Fact fact{constant.dtype(), Origin::constants, false, constant};
  if (is_integer(fact.dtype) && bit_width(fact.dtype) >= 32) {
    fact.oversized = std::ranges::any_of(
        constant.to_doubles(), [](double value) { return std::abs(value) >= kExactIntegers; });
  }
  return fact;
}

Fact result_of(const Node& node, size_t output, const std::vector<Fact>& operands) {
  if (node.is("Constant")) return fact_of_attribute(node);
  if (has_trait(node, trait::reads_shape)) return {DType::i64, Origin::sizes};
  Fact fact{result_type(node, output, operands), Origin::constants};
  for (size_t i = 0; i < operands.size(); ++i) {
    fact.origin = std::max(fact.origin, operands[i].origin);
    // A slice to the end is written with the largest integer.
    fact.oversized |= operands[i].oversized && !(node.is("Slice") && i > 0);
  }
  if (node.is("ConstantOfShape")) {
    const Fact value = fact_of_attribute(node);
    fact = {value.dtype, fact.origin, value.oversized};
  }
  const bool counts = node.is("Range") || node.is("CumSum") || node.is("NonZero");
  if (operands.empty() || (counts && fact.origin == Origin::sizes)) fact.origin = Origin::data;
  fact.oversized &= is_integer(fact.dtype);
  return fact;
}

}  // namespace burnish::openvino
