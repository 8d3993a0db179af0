#include "burnish/passes/exact/join_products.h"

#include <map>

#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {

namespace {

std::map<std::string, std::vector<Layer>> parallel_layers(const Graph& source) {
  const GraphIndex index(source);
  std::map<std::string, std::vector<Layer>> by_input;
  for (const Node& node : source.nodes) {
    const auto layer = node.is("MatMul") ? match_layer(node, index) : std::nullopt;
    if (layer && index.sole_reader(layer->weight) == &node)
      by_input[layer->input].push_back(*layer);
  }
  std::erase_if(by_input, [](const auto& entry) { return entry.second.size() < 2; });
  return by_input;
}

}  // namespace

bool has_parallel_products(const Graph& graph) { return !parallel_layers(graph).empty(); }

int merge_parallel_products(Model& model) {
  const Graph source = model.graph;
  const auto by_input = parallel_layers(source);
  Builder build(model);
  for (const auto& [input, layers] : by_input) {
    std::vector<float> columns;
    std::vector<float> bias;
    Node split{"Split", {}, {}, {{"axis", int64_t{-1}}}};
    Ints widths;
    for (const Layer& layer : layers) {
      const Tensor weight = transposed(source.constants.at(layer.weight));
      columns.insert(columns.end(), weight.values<float>().begin(), weight.values<float>().end());
      widths.push_back(weight.shape()[0]);
      const std::vector<float> own = layer.bias.empty()
                                         ? std::vector<float>(widths.back())
                                         : source.constants.at(layer.bias).to_floats();
      bias.insert(bias.end(), own.begin(), own.end());
      split.outputs.push_back(build.redefine(layer.sum));
    }
    const int64_t outputs = std::ssize(bias);
    const Tensor weight = transposed(Tensor::of({outputs, std::ssize(columns) / outputs}, columns));
    const std::string product =
        build.matmul(layers[0].name, input, build.constant("weight", weight));
    split.inputs = {
        build.node("Add", {product, build.constant("bias", Tensor::of({outputs}, bias))})};
    if (model.opset() >= 13) {
      split.inputs.push_back(build.ints(widths));
    } else {
      split.attributes["split"] = widths;
    }
    build.append(std::move(split));
  }
  if (!by_input.empty()) build.finish();
  return static_cast<int>(by_input.size());
}

}  // namespace burnish
