#include "burnish/backends/openvino/precision.h"

#include <algorithm>
#include "burnish/ir/operators.h"

namespace burnish::openvino {
namespace {

constexpr int64_t kProductWidth = 16;
constexpr float kFinerThanHalf = 0x1p-12F;

// The value before any scaling, conversion and reshaping.
std::string source_of(const GraphIndex& index, std::string value) {
  while (const Node* node = index.producer(value)) {
    const bool converts =
        node->op == "DequantizeLinear" || is_one_of(*node, {"Cast", "Mul", "Sub"});
    if (!converts && !is_reshaping(*node) && !node->is("Transpose")) break;
    value = node->inputs.at(0);
  }
  return value;
}

}  // namespace

// A product whose result rounds to 1 in either 16-bit type. It reads an element of an input, so
// that it is not folded into a constant.
std::optional<Alarm> add_float32_alarm(Model& model) {
  Graph& graph = model.graph;
  const auto input = std::ranges::find_if(
      graph.inputs, [&](const ValueInfo& info) { return !graph.constants.contains(info.name); });
  if (input == graph.inputs.end()) return std::nullopt;
  Builder write(model);
  const auto filled = [&](int64_t rows, float value) {
    const std::vector<float> values(static_cast<size_t>(rows * kProductWidth), value);
    return write.constant("filled", Tensor::of({rows, kProductWidth}, values));
  };
  const std::string flat = write.reshape(input->name, {-1});
  const std::string element =
      write.cast(write.node("Gather", {flat, write.integer(0)}), DType::f32);
  const std::string zero = write.cast(write.node("Greater", {element, element}), DType::f32);
  const std::string ones = write.node("Add", {zero, filled(1, 1)});
  const std::string product =
      write.node("MatMul", {ones, filled(kProductWidth, (1 + kFinerThanHalf) / kProductWidth)});
  return Alarm{write_alarm_unless(write, write.node("Greater", {product, ones})),
               "this model was verified in f32, so compile it with INFERENCE_PRECISION_HINT=f32"};
}

bool has_compressed_product(const Model& model) {
  const GraphIndex index(model.graph);
  return std::ranges::any_of(model.graph.nodes, [&](const Node& node) {
    if (node.op == "MatMulNBits") return true;
    if (!node.is("MatMul") && !node.is("Gemm")) return false;
    const Tensor* weights = index.constant(source_of(index, node.inputs.at(1)));
    const Node* activations = index.producer(source_of(index, node.inputs.at(0)));
    return weights && !is_float(weights->dtype()) &&
           !(activations && activations->is("QuantizeLinear"));
  });
}

}  // namespace burnish::openvino
