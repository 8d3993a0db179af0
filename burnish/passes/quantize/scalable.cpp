#include "burnish/passes/quantize/scalable.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include "burnish/ir/operators.h"

namespace burnish {
namespace {

using LayerOf = std::map<const Node*, const Layer*>;

size_t channels_of(const Layer& layer, const GraphIndex& index) {
  return static_cast<size_t>(index.graph().nodes[layer.node].get<int64_t>("group", 1) *
                             index.constant(layer.weight)->shape()[layer.outputs_first ? 1 : 0]);
}

// The second input of a convolution or a norm scales each channel, and the third shifts it.
bool takes_divisors(const Node* node, const char* op, size_t channels, const GraphIndex& index) {
  if (!node || !node->is(op)) return false;
  return std::ranges::all_of(std::span(node->inputs).subspan(1), [&](const std::string& name) {
    const Tensor* own = index.constant(name);
    return name.empty() ||
           (own && own->dtype() == DType::f32 && own->rank() > 0 &&
            std::cmp_equal(own->shape()[0], channels) && (node->is("Conv") || own->rank() == 1));
  });
}

// Scaling a channel of all its inputs scales that of its output alike.
bool passes_scales(const Node* node) {
  return node && node->outputs.size() == 1 && has_trait(*node, trait::homogeneous | trait::pool);
}

// All that is joined to the convolution's input, which `seen` receives even if there is no group.
std::optional<ScalableGroup> group_around(const Layer& start, const LayerOf& layer_of,
                                          const GraphIndex& index, std::set<std::string>& seen) {
  ScalableGroup group{channels_of(start, index)};
  std::vector<std::string> pending = {start.input};
  const auto join = [&](const Node& node) {
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    pending.push_back(node.outputs[0]);
  };
  bool scalable = true;
  while (!pending.empty()) {
    const std::string value = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    const Node* producer = index.producer(value);
    if (passes_scales(producer)) {
      join(*producer);
    } else {
      scalable &= takes_divisors(producer, "Conv", group.channels, index);
      group.producers.push_back(producer);
    }
    scalable &= !index.is_output(value);
    for (const Node* reader : index.readers(value)) {
      const auto layer = layer_of.find(reader);
      if (passes_scales(reader)) {
        join(*reader);
      } else if (layer != layer_of.end() && layer->second->is_conv) {
        group.readers[value].push_back(layer->second);
      } else {
        scalable = false;
      }
    }
  }
  return scalable ? std::optional(std::move(group)) : std::nullopt;
}

ScalableGroup group_of_products(const std::string& input, const std::vector<const Layer*>& layers,
                                const GraphIndex& index) {
  ScalableGroup group{channels_of(*layers.front(), index), {{input, layers}}};
  const Node* producer = index.producer(input);
  if (!index.is_output(input) && index.readers(input).size() == layers.size() &&
      takes_divisors(producer, "LayerNormalization", group.channels, index)) {
    group.producers = {producer};
  }
  return group;
}

}  // namespace

std::vector<ScalableGroup> find_scalable_groups(const GraphIndex& index,
                                                const std::vector<Layer>& layers, bool fused_maps) {
  LayerOf layer_of;
  for (const Layer& layer : layers) {
    const Node* node = &index.graph().nodes[layer.node];
    if (!layer.is_recurrent && index.sole_reader(layer.weight) == node) layer_of[node] = &layer;
  }
  std::vector<ScalableGroup> groups;
  std::map<std::string, std::vector<const Layer*>> products;
  std::map<std::string, std::vector<const Layer*>> convolutions;
  std::set<std::string> seen;
  for (const auto& [node, layer] : layer_of) {
    if (!layer->is_conv) {
      products[layer->input].push_back(layer);
    } else if (fused_maps) {
      if (index.producer(layer->input)) convolutions[layer->input].push_back(layer);
    } else if (!seen.contains(layer->input)) {
      // A Mul between integer convolutions would cost more time than it is worth.
      if (auto group = group_around(*layer, layer_of, index, seen)) groups.push_back(*group);
    }
  }
  for (const auto& [input, own] : products) groups.push_back(group_of_products(input, own, index));
  for (const auto& [input, own] : convolutions)
    groups.push_back({channels_of(*own.front(), index), {{input, own}}});
  return groups;
}

}  // namespace burnish
