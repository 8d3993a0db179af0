#include "burnish/engine/convolutions.h"

#include "burnish/engine/ops/maps.h"
#include "burnish/ir/transposed_convolutions.h"

namespace burnish::engine {
namespace {

// A constant of integers that is dequantized along its first axis, with no zero point.
struct ScaledIntegers {
  std::string name;
  const Tensor* values;
  std::vector<float> scales;  // for each position on that axis

  Tensor floats() const {
    std::vector<float> all = values->to_floats();
    for (size_t i = 0; i < all.size(); ++i) all[i] *= scales[i / (all.size() / scales.size())];
    return Tensor::of(values->shape(), all);
  }
};

std::optional<ScaledIntegers> scaled_integers(const std::string& value, DType dtype,
                                              const Matcher& graph) {
  const Node* node = graph.producer(value);
  if (!node || !node->is("DequantizeLinear") || !graph.is_plain_linear(*node)) return std::nullopt;
  const Tensor* values = graph.constant_of(node->inputs[0], dtype);
  const Tensor* scales = graph.constant_of(node->inputs[1], DType::f32);
  const Tensor* zeros = node->has_input(2) ? graph.constant_of(node->inputs[2], dtype) : nullptr;
  if (!values || values->rank() == 0 || values->size() == 0 || !scales || scales->rank() > 1 ||
      (node->has_input(2) &&
       (!zeros || zeros->bytes().find_first_not_of('\0') != std::string::npos)))
    return std::nullopt;
  const auto count = static_cast<size_t>(values->shape()[0]);
  std::vector<float> each = scales->to_floats();
  if (each.size() == 1) {
    each.resize(count, each.front());
  } else if (each.size() != count || node->get<int64_t>("axis", 1) != 0) {
    return std::nullopt;
  }
  return ScaledIntegers{node->inputs[0], values, std::move(each)};
}

}  // namespace

std::optional<Convolution> convolution_for(const Node& given, const Matcher& graph,
                                           Builder& build) {
  const auto blocks = as_block_convolution(given, graph, build);
  const Node& node = blocks ? blocks->node : given;
  if (!node.is("Conv") || node.inputs.size() < 2 || node.inputs.size() > 3) return std::nullopt;
  Convolution own{{kConvolve,
                   {node.inputs[0], node.inputs[1], "", ""},
                   node.outputs,
                   node.attributes,
                   node.name,
                   kFusedDomain},
                  DType::f32,
                  0,
                  blocks ? blocks->side : 0};
  std::vector<std::string>& inputs = own.node.inputs;
  if (node.has_input(2)) {
    const auto bias = scaled_integers(node.inputs[2], DType::i32, graph);
    inputs[3] = bias ? build.constant(bias->name, bias->floats()) : node.inputs[2];
  }
  if (auto weights = scaled_integers(node.inputs[1], DType::i8, graph)) {
    const Node* reading = graph.producer(node.inputs[0]);
    const bool is_typed = reading && reading->is("DequantizeLinear") && reading->has_input(2);
    if (const auto grid = is_typed ? graph.grid_of(*reading) : std::nullopt) {
      for (float& scale : weights->scales) scale *= grid->scale;
      inputs[0] = reading->inputs[0];
      inputs[1] = weights->name;
      inputs[2] =
          build.constant(weights->name, Tensor::of({std::ssize(weights->scales)}, weights->scales));
      own.input_type = DType::u8;
      own.node.attributes["zero"] = grid->zero;
      own.node.attributes["method"] = node.method;
    } else {
      inputs[1] = build.constant(weights->name, weights->floats());
    }
  }
  const auto weights = build.graph().constants.find(inputs[1]);
  if (weights == build.graph().constants.end()) return std::nullopt;
  own.rank = weights->second.rank();
  return own;
}

}  // namespace burnish::engine
