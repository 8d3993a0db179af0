#include "burnish/ir/skeleton.h"

namespace burnish {
namespace {

// Shape inference reads the values of smaller constants.
constexpr size_t kLeastElements = 1024;

}  // namespace

Skeleton skeleton_of(Model model) {
  Graph& graph = model.graph;
  TensorMap weights;
  for (const auto& [name, tensor] : graph.constants) {
    if (tensor.size() > kLeastElements) weights[name] = tensor;
  }
  for (const ValueInfo& input : graph.inputs) weights.erase(input.name);
  for (const auto& [name, tensor] : weights) {
    graph.constants.erase(name);
    graph.inputs.push_back({name, tensor.dtype(), fixed_dims(tensor.shape())});
  }
  return {std::move(model), std::move(weights)};
}

Model with_weights(Model skeleton, const TensorMap& weights) {
  std::erase_if(skeleton.graph.inputs,
                [&](const ValueInfo& input) { return weights.contains(input.name); });
  skeleton.graph.constants.insert(weights.begin(), weights.end());
  return skeleton;
}

}  // namespace burnish
