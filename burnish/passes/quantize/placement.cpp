#include "burnish/passes/quantize/placement.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "burnish/ir/index.h"

namespace burnish {
namespace {

// A model's output stays float, unless that would keep this share of the work out of int8.
constexpr double kShareWorthAnOutput = 0.05;

}  // namespace

std::map<std::string, Placement> place_quantizers(const Graph& graph,
                                                  const std::vector<Layer>& layers,
                                                  const Calibration& calibration,
                                                  const QuantizePlan& plan) {
  const GraphIndex index(graph);
  std::map<std::string, Placement> placements;
  const auto place = [&](const std::string& value) -> Placement& {
    const auto [entry, is_new] = placements.try_emplace(value);
    if (is_new) entry->second.grid = calibration.values.at(value).grid(plan.ranges);
    return entry->second;
  };
  double work = 0;
  for (const Layer& layer : layers) work += layer.multiplications;

  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (plan.layers[i] != Precision::static_int8) continue;
    place(layer.input).for_residuals |= layer.is_conv;
    const bool spared =
        index.is_output(layer.activated) && layer.multiplications < kShareWorthAnOutput * work;
    if (layer.is_conv && plan.quantize_outputs && !spared) place(layer.activated).for_all = true;
  }
  if (plan.fused_maps) return placements;

  // A convolution can add its result onto a tensor in place, if that one is u8 too.
  std::set<std::string> convolved;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (plan.layers[i] == Precision::static_int8 && layers[i].is_conv)
      convolved.insert(layers[i].activated);
  }
  for (const Node& node : graph.nodes) {
    const auto is_free = [&](const std::string& input) {
      return convolved.contains(input) && index.sole_reader(input) && !placements.contains(input);
    };
    if (node.is("Add") && std::ranges::all_of(node.inputs, is_free))
      place(node.inputs[1]).for_all = true;
  }

  // With one grid on both sides, a maximum is taken on u8 and loses nothing more.
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (!node.is("MaxPool") || node.outputs.size() != 1) continue;
    const auto pooled = placements.find(node.outputs[0]);
    if (pooled == placements.end() || !index.producer(node.inputs[0])) continue;
    const auto before = placements.find(node.inputs[0]);
    if (index.sole_reader(node.inputs[0])) {
      placements[node.inputs[0]] = {pooled->second.grid, true};
    } else if (before != placements.end() && before->second.for_all) {
      pooled->second.grid = before->second.grid;
    }
  }
  return placements;
}

}  // namespace burnish
