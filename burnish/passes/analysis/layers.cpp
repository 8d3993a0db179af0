#include "burnish/passes/analysis/layers.h"

#include <optional>
#include <utility>

#include "burnish/base/format.h"
#include "burnish/ir/index.h"
#include "burnish/ir/operators.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

bool is_bias(const Tensor* tensor, int64_t outputs) {
  return tensor && tensor->dtype() == DType::f32 && tensor->rank() > 0 &&
         tensor->shape().back() == outputs && std::cmp_equal(tensor->size(), outputs);
}

bool swaps_two_axes(const Node* node) {
  const std::vector<int64_t> swap = {1, 0};
  return node && node->is("Transpose") && node->get<std::vector<int64_t>>("perm", swap) == swap;
}

bool bind_weight(Layer& layer, const Node& node, const GraphIndex& index) {
  layer.weight = node.inputs[1];
  layer.outputs_first = layer.is_conv || node.get<int64_t>("transB", 0) != 0;
  if (const Node* producer = index.producer(layer.weight);
      !layer.is_conv && swaps_two_axes(producer)) {
    layer.weight = producer->inputs[0];
    layer.outputs_first = !layer.outputs_first;
  }
  const Tensor* weight = index.constant(layer.weight);
  return weight && weight->dtype() == DType::f32 && weight->size() > 0 &&
         (layer.is_conv ? weight->rank() >= 3 : weight->rank() == 2);
}

bool bind_bias(Layer& layer, const Node& node, int64_t outputs, const GraphIndex& index) {
  layer.sum = node.outputs[0];
  if (node.has_input(2)) {
    layer.bias = node.inputs[2];
    return is_bias(index.constant(layer.bias), outputs);
  }
  const Node* add = index.sole_reader(layer.sum);
  if (layer.is_conv || !add || !add->is("Add")) return true;
  const std::string& other = add->inputs[add->inputs[0] == layer.sum ? 1 : 0];
  if (const Tensor* bias = index.constant(other); is_bias(bias, outputs) && bias->rank() == 1) {
    layer.bias = other;
    layer.sum = add->outputs[0];
  }
  return true;
}

std::optional<Layer> match_lstm(const Node& node, const GraphIndex& index) {
  if (!node.is("LSTM") || node.get<int64_t>("layout", 0) != 0) return std::nullopt;
  for (const std::string& name : {node.inputs.at(1), node.inputs.at(2)}) {
    const Tensor* weight = index.constant(name);
    if (!weight || weight->dtype() != DType::f32 || weight->rank() != 3) return std::nullopt;
  }
  return Layer{.node = static_cast<size_t>(&node - index.graph().nodes.data()),
               .name = node.name.empty() ? node.inputs[1] : node.name,
               .is_recurrent = true,
               .input = node.inputs[0],
               .weight = node.inputs[1]};
}

double multiplications_of(const Layer& layer, const GraphIndex& index, const ValueShapes& shapes) {
  const Node& node = index.graph().nodes[layer.node];
  const Tensor& weight = *index.constant(layer.weight);
  const auto weights = static_cast<double>(weight.size());
  if (layer.is_recurrent) {
    const Shape& input = shapes.at(layer.input);
    return static_cast<double>(input.at(0) * input.at(1)) *
           (weights + static_cast<double>(index.constant(node.inputs[2])->size()));
  }
  return static_cast<double>(element_count(shapes.at(node.outputs[0]))) * weights /
         static_cast<double>(weight.shape()[layer.outputs_first ? 0 : 1]);
}

}  // namespace

std::optional<Layer> match_layer(const Node& node, const GraphIndex& index) {
  if (!node.is("Conv") && !node.is("MatMul") && !is_plain_gemm(node)) return std::nullopt;

  Layer layer{.node = static_cast<size_t>(&node - index.graph().nodes.data()),
              .is_conv = node.is("Conv"),
              .input = node.inputs[0]};
  if (index.constant(layer.input) || !bind_weight(layer, node, index)) return std::nullopt;
  const Shape& shape = index.constant(layer.weight)->shape();
  const int64_t outputs = shape[layer.outputs_first ? 0 : 1];
  if (!bind_bias(layer, node, outputs, index)) return std::nullopt;
  layer.is_depthwise =
      layer.is_conv && outputs > 1 && shape[1] == 1 && node.get<int64_t>("group", 1) == outputs;

  const Node* next = index.sole_reader(layer.sum);
  const bool clamps =
      next && (next->is("Relu") || next->is("Clip")) && next->inputs[0] == layer.sum;
  layer.activated = clamps ? next->outputs[0] : layer.sum;
  layer.name = node.name.empty() ? node.outputs[0] : node.name;
  return layer;
}

std::vector<Layer> find_layers(const Graph& graph, const ValueShapes& shapes) {
  const GraphIndex index(graph);
  std::vector<Layer> layers;
  for (const Node& node : graph.nodes) {
    auto layer = node.is("LSTM") ? match_lstm(node, index) : match_layer(node, index);
    if (!layer) continue;
    layer->tag = strf("/int8.{}/", layers.size());
    if (shapes.contains(layer->input)) {
      layer->input_rank = shapes.at(layer->input).size();
      layer->multiplications = multiplications_of(*layer, index, shapes);
    }
    layers.push_back(std::move(*layer));
  }
  return layers;
}

void name_products(Graph& graph) {
  Names names(graph);
  std::unordered_map<std::string, int> counts;
  for (const Node& node : graph.nodes) ++counts[node.name];
  for (Node& node : graph.nodes) {
    if (!is_one_of(node, {"Conv", "MatMul", "Gemm", "LSTM"})) continue;
    if (!node.name.empty() && counts[node.name] == 1) continue;
    // Reports know a node without a name by its first output.
    const std::string hint = node.name.empty() ? node.outputs.at(0) : node.name;
    node.name = counts[hint]++ == 0 ? hint : names.fresh(hint.empty() ? node.op : hint);
  }
}

}  // namespace burnish
