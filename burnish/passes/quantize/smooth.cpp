#include "burnish/passes/quantize/smooth.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "burnish/passes/quantize/builder.h"

namespace burnish {
namespace {

using Channels = std::vector<float>;

constexpr double kActivationLevels = 255;
constexpr double kWeightLevels = 90;  // on each side, about, within the limit on pairs
constexpr double kLeastGain = 2;

// An activation, the products that read it, and its statistics by channel.
struct Group {
  std::vector<const Layer*> layers;
  size_t channels = 0;
  std::vector<std::string> probes;  // least, greatest, mean square
  std::vector<Channels> least;      // by call
  std::vector<Channels> greatest;
  Channels energy;
};

using Groups = std::map<std::string, Group>;

Groups find_groups(const GraphIndex& index, const std::vector<Layer>& layers) {
  Groups groups;
  for (const Layer& layer : layers) {
    const Node& node = index.graph().nodes[layer.node];
    if (layer.is_conv || index.sole_reader(layer.weight) != &node) continue;
    Group& group = groups[layer.input];
    group.layers.push_back(&layer);
    group.channels =
        static_cast<size_t>(index.constant(layer.weight)->shape()[layer.outputs_first ? 1 : 0]);
  }
  return groups;
}

void observe(Model probe, Groups& groups, Evaluator& evaluator, size_t calls) {
  Builder build(probe);
  probe.graph.outputs.clear();
  for (auto& [input, group] : groups) {
    const std::string rows = build.rows(input, static_cast<int64_t>(group.channels));
    group.probes = {build.over_rows("ReduceMin", rows), build.over_rows("ReduceMax", rows),
                    build.over_rows("ReduceMean", build.node("Mul", {rows, rows}))};
    for (const std::string& name : group.probes) probe.graph.outputs.push_back({name});
    group.energy.resize(group.channels);
  }
  remove_unused(probe.graph);
  evaluator.observe(probe, calls, [&](const TensorMap& outputs) {
    for (auto& [input, group] : groups) {
      const Channels energy = outputs.at(group.probes[2]).to_floats();
      if (!std::ranges::all_of(energy, [](float value) { return std::isfinite(value); })) continue;
      group.least.push_back(outputs.at(group.probes[0]).to_floats());
      group.greatest.push_back(outputs.at(group.probes[1]).to_floats());
      for (size_t k = 0; k < group.channels; ++k) group.energy[k] += energy[k];
    }
  });
}

// Calls visit(channel, output, weight) in the order of storage.
template <typename Weights, typename Visit>
void each_weight(const Layer& layer, Weights& weights, size_t channels, const Visit& visit) {
  const size_t inner = layer.outputs_first ? channels : weights.size() / channels;
  for (size_t i = 0, row = 0; i < weights.size(); ++row) {
    for (size_t column = 0; column < inner; ++column, ++i) {
      visit(layer.outputs_first ? column : row, layer.outputs_first ? row : column, weights[i]);
    }
  }
}

// In proportion to the squared error of the products, if rounding adds independent noise:
// step(x)^2 * sum(w^2) + sum(step(w)^2) * sum(x^2).
double predicted_error(const Group& group, const Graph& graph, const Channels& divisors) {
  double step_squares = 0;
  for (size_t call = 0; call < group.least.size(); ++call) {
    float low = 0;
    float high = 0;
    for (size_t k = 0; k < group.channels; ++k) {
      low = std::min(low, group.least[call][k] / divisors[k]);
      high = std::max(high, group.greatest[call][k] / divisors[k]);
    }
    step_squares += std::pow((high - low) / kActivationLevels, 2);
  }
  double energy = 0;
  for (size_t k = 0; k < group.channels; ++k)
    energy += group.energy[k] / (divisors[k] * divisors[k]);

  double error = 0;
  for (const Layer* layer : group.layers) {
    const Channels weights = graph.constants.at(layer->weight).to_floats();
    Channels peaks(weights.size() / group.channels);
    double squares = 0;
    each_weight(*layer, weights, group.channels, [&](size_t channel, size_t output, float weight) {
      weight *= divisors[channel];
      squares += weight * weight;
      peaks[output] = std::max(peaks[output], std::abs(weight));
    });
    error += step_squares * squares;
    for (float peak : peaks) error += std::pow(peak / kWeightLevels, 2) * energy;
  }
  return error;
}

// Only channels above the median shrink: one that was silent here may be loud on other samples.
std::optional<Channels> best_divisors(const Group& group, const Graph& graph) {
  Channels sizes(group.channels);
  for (size_t call = 0; call < group.least.size(); ++call) {
    for (size_t k = 0; k < group.channels; ++k) {
      sizes[k] = std::hypot(sizes[k], std::max(-group.least[call][k], group.greatest[call][k]));
    }
  }
  Channels sorted = sizes;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  if (median <= 0 || sorted.back() < 2 * median) return std::nullopt;

  std::optional<Channels> best;
  double least = predicted_error(group, graph, Channels(group.channels, 1)) / kLeastGain;
  for (float strength : {0.3F, 0.5F, 0.7F, 0.9F}) {
    Channels divisors = sizes;
    for (float& divisor : divisors) divisor = std::pow(std::max(1.0F, divisor / median), strength);
    if (const double error = predicted_error(group, graph, divisors); error < least) {
      least = error;
      best = std::move(divisors);
    }
  }
  return best;
}

}  // namespace

Model smooth_outliers(const Model& model, const std::vector<Layer>& layers, Evaluator& evaluator,
                      size_t calls) {
  Groups groups = find_groups(GraphIndex(model.graph), layers);
  if (groups.empty()) return model;
  observe(model, groups, evaluator, calls);

  Model result = model;
  Builder build(result);
  std::map<size_t, Node> scalings;  // by the first node that reads one
  for (const auto& [input, group] : groups) {
    auto divisors = best_divisors(group, model.graph);
    if (!divisors) continue;
    const std::string smoothed = build.fresh(input + "/smoothed");
    for (const Layer* layer : group.layers) {
      Tensor& stored = result.graph.constants.at(layer->weight);
      Channels weights = stored.to_floats();
      each_weight(*layer, weights, group.channels,
                  [&](size_t channel, size_t, float& weight) { weight *= (*divisors)[channel]; });
      stored = Tensor::of(stored.shape(), weights);
      result.graph.nodes[layer->node].inputs[0] = smoothed;
    }
    for (float& divisor : *divisors) divisor = 1 / divisor;
    const Tensor factors = Tensor::of<float>({std::ssize(*divisors)}, *divisors);
    scalings[group.layers.front()->node] = {
        "Mul", {input, build.constant(input + "/factors", factors)}, {smoothed}};
  }
  const std::vector<Node> nodes = std::exchange(result.graph.nodes, {});
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (scalings.contains(i)) build.append(scalings.at(i));
    build.append(nodes[i]);
  }
  return result;
}

}  // namespace burnish
