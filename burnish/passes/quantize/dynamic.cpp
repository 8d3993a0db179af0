#include "burnish/passes/quantize/dynamic.h"

#include <algorithm>

#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

// The step of a row of zeros. Times a weight's scale, it is still no denormal.
constexpr float kTinyStep = 1e-25F;

bool is_never_negative(const std::string& value, const GraphIndex& index) {
  const Node* node = index.producer(value);
  if (!node) return false;
  if (node->is("Relu") || node->is("Sigmoid")) return true;
  if (node->is("Clip")) return node->has_input(1) && scalar_of(node->inputs[1], index) >= 0.0F;
  if (node->is("Mul")) {
    const Tensor* factors = index.constant(node->inputs[1]);
    if (!factors || std::ranges::any_of(factors->to_floats(), [](float one) { return one < 0; }))
      return false;
  } else if (!has_trait(*node, trait::reshape | trait::pool) &&
             !is_one_of(*node, {"Transpose", "ReduceMean"})) {
    return false;
  }
  return is_never_negative(node->inputs[0], index);
}

}  // namespace

std::string nan_unless_finite(Builder& build, const std::string& value, const Ints& axes) {
  return build.node("Mul", {build.along("ReduceSum", value, axes), build.scalar(0)});
}

QuantizedRows quantize_rows(Builder& build, const std::string& value, const GraphIndex& source) {
  const bool is_signed = !is_never_negative(value, source);
  const std::string top = build.along("ReduceMax", build.node("Abs", {value}), {-1});
  const std::string step = build.node("Mul", {top, build.scalar(1.0F / (is_signed ? 127 : 255))});
  QuantizedRows rows{build.fresh(value + "/u8"),
                     build.constant(value + "/zero", Tensor::scalar<uint8_t>(is_signed ? 128 : 0)),
                     build.fresh(value + "/steps")};
  build.node("Sum", {step, nan_unless_finite(build, value, {-1}), build.scalar(kTinyStep)}, {},
             rows.steps);
  build.node("QuantizeLinear", {build.node("Div", {value, rows.steps}), build.scalar(1), rows.zero},
             {}, rows.bytes);
  return rows;
}

// ONNX Runtime fuses this arrangement into one kernel. Some of its versions would take an Add of
// the bias into it too, and then scale the bias by the rows' steps; they leave a Sum alone.
Node write_dynamic_product(Builder& build, const QuantizedRows& rows,
                           const DynamicProduct& product) {
  const Tensor zeros =
      Tensor::of(product.scales.shape(), std::vector<int8_t>(product.scales.size()));
  const std::string sums = build.fresh(product.tag + "sums");
  build.append(
      {"MatMulInteger",
       {rows.bytes, product.weights, rows.zero, build.constant(product.tag + "zeros", zeros)},
       {sums},
       {},
       product.name});
  const std::string floats = build.cast(sums, DType::f32);
  const std::string scales =
      build.node("Mul", {rows.steps, build.constant(product.tag + "scales", product.scales)});
  return {"Sum",
          {build.node("Mul", {floats, scales}, {}, build.fresh(product.tag + "product")),
           build.constant(product.tag + "bias", product.bias)},
          {product.output}};
}

}  // namespace burnish
