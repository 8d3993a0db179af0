#include "burnish/passes/quantize/smooth.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "burnish/passes/builder.h"

namespace burnish {
namespace {

using Channels = std::vector<float>;

constexpr double kActivationLevels = 255;
constexpr double kWeightLevels = 90;  // on each side, about, within the limit on pairs
constexpr double kLeastGain = 2;

// An activation, the layers that read it, and its statistics by channel.
struct Group {
  std::vector<const Layer*> layers;
  size_t channels = 0;
  // The node whose constants can take the divisors, if nothing else reads the activation.
  const Node* producer = nullptr;
  std::vector<std::string> probes;  // least, greatest, mean square
  std::vector<Channels> least;      // by call
  std::vector<Channels> greatest;
  Channels energy;
};

using Groups = std::map<std::string, Group>;

// A convolution, through its ReLU, or a norm. Their second input scales each channel, and their
// third shifts it.
const Node* scalable_producer(const std::string& value, size_t channels, const GraphIndex& index) {
  const Node* node = index.producer(value);
  const bool rectified = node && node->is("Relu") && index.sole_reader(node->inputs[0]);
  if (rectified) node = index.producer(node->inputs[0]);
  if (!node || !(node->is("Conv") || node->is("LayerNormalization"))) return nullptr;
  for (size_t i = 1; i < node->inputs.size(); ++i) {
    if (!node->has_input(i)) continue;
    const Tensor* own = index.constant(node->inputs[i]);
    if (!own || own->dtype() != DType::f32 || own->rank() == 0 ||
        std::cmp_not_equal(own->shape()[0], channels) || (!node->is("Conv") && own->rank() > 1)) {
      return nullptr;
    }
  }
  return node;
}

Groups find_groups(const GraphIndex& index, const std::vector<Layer>& layers) {
  Groups groups;
  for (const Layer& layer : layers) {
    const Node& node = index.graph().nodes[layer.node];
    if (layer.is_recurrent || index.sole_reader(layer.weight) != &node) continue;
    Group& group = groups[layer.input];
    if (!group.layers.empty() && group.layers.front()->is_conv != layer.is_conv) continue;
    group.layers.push_back(&layer);
    group.channels =
        static_cast<size_t>(node.get<int64_t>("group", 1) *
                            index.constant(layer.weight)->shape()[layer.outputs_first ? 1 : 0]);
  }
  for (auto& [input, group] : groups) {
    if (index.is_output(input) || index.readers(input).size() != group.layers.size()) continue;
    const Node* producer = scalable_producer(input, group.channels, index);
    if (producer && producer->is("Conv") == group.layers.front()->is_conv)
      group.producer = producer;
  }
  // A Mul between integer convolutions would cost more time than it is worth.
  std::erase_if(groups, [](const auto& entry) {
    return entry.second.layers.front()->is_conv && !entry.second.producer;
  });
  return groups;
}

void observe(Model probe, Groups& groups, Evaluator& evaluator, size_t calls) {
  Builder build(probe);
  probe.graph.outputs.clear();
  for (auto& [input, group] : groups) {
    const bool is_conv = group.layers.front()->is_conv;
    const std::string rows = is_conv ? build.reshape(input, {0, 0, -1})
                                     : build.rows(input, static_cast<int64_t>(group.channels));
    const Ints axes = is_conv ? Ints{0, 2} : Ints{0};
    group.probes = {build.along("ReduceMin", rows, axes), build.along("ReduceMax", rows, axes),
                    build.along("ReduceMean", build.node("Mul", {rows, rows}), axes)};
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
void each_weight(const Layer& layer, const Shape& shape, Weights& weights, size_t channels,
                 const Visit& visit) {
  const auto rows = static_cast<size_t>(shape[0]);
  const auto columns = static_cast<size_t>(shape[1]);
  const size_t taps = weights.size() / rows / columns;
  for (size_t i = 0, row = 0; row < rows; ++row) {
    const size_t first = layer.outputs_first ? row / (rows * columns / channels) * columns : 0;
    for (size_t column = 0; column < columns; ++column) {
      for (const size_t end = i + taps; i < end; ++i) {
        visit(layer.outputs_first ? first + column : row, layer.outputs_first ? row : column,
              weights[i]);
      }
    }
  }
}

// In proportion to the squared error of the products, if rounding adds independent noise:
// step(x)^2 * sum(w^2) + sum(step(w)^2 * x^2).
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
  Channels energy = group.energy;
  for (size_t k = 0; k < group.channels; ++k) energy[k] /= divisors[k] * divisors[k];

  double error = 0;
  for (const Layer* layer : group.layers) {
    const Tensor stored = graph.constants.at(layer->weight).aligned();
    const auto weights = stored.values<float>();
    struct Output {
      float peak = 0;
      float squares = 0;
      float energy = 0;
    };
    std::vector<Output> outputs(static_cast<size_t>(stored.shape()[layer->outputs_first ? 0 : 1]));
    each_weight(*layer, stored.shape(), weights, group.channels,
                [&](size_t channel, size_t output, float weight) {
                  weight *= divisors[channel];
                  Output& own = outputs[output];
                  own = {std::max(own.peak, std::abs(weight)), own.squares + weight * weight,
                         own.energy + energy[channel]};
                });
    for (const Output& own : outputs) {
      error += step_squares * own.squares + std::pow(own.peak / kWeightLevels, 2) * own.energy;
    }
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

// Along the first axis.
Tensor divided(const Tensor& tensor, const Channels& divisors) {
  Channels values = tensor.to_floats();
  const size_t inner = values.size() / divisors.size();
  for (size_t i = 0; i < values.size(); ++i) values[i] /= divisors[i / inner];
  return Tensor::of(tensor.shape(), values);
}

}  // namespace

Model smooth_outliers(const Model& model, const std::vector<Layer>& layers, Evaluator& evaluator,
                      size_t calls) {
  Groups groups = find_groups(GraphIndex(model.graph), layers);
  if (groups.empty()) return model;
  observe(model, groups, evaluator, calls);

  Model result = model;
  Graph& graph = result.graph;
  Builder build(result);
  std::vector<std::pair<size_t, Channels>> folds;  // by producer
  for (const auto& [input, group] : groups) {
    const auto divisors = best_divisors(group, model.graph);
    if (!divisors) continue;
    std::string smoothed = input;
    if (group.producer) {
      folds.emplace_back(group.producer - model.graph.nodes.data(), *divisors);
    } else {
      const Tensor ones = Tensor::of({std::ssize(*divisors)}, Channels(divisors->size(), 1));
      smoothed =
          build.node("Mul", {input, build.constant(input + "/factors", divided(ones, *divisors))},
                     {}, build.fresh(input + "/smoothed"));
    }
    for (const Layer* layer : group.layers) {
      Tensor& stored = graph.constants.at(layer->weight);
      Channels weights = stored.to_floats();
      each_weight(*layer, stored.shape(), weights, group.channels,
                  [&](size_t channel, size_t, float& weight) { weight *= (*divisors)[channel]; });
      stored = Tensor::of(stored.shape(), weights);
      graph.nodes[layer->node].inputs[0] = smoothed;
    }
  }
  for (const auto& [node, divisors] : folds) {
    for (std::string& name : std::span(graph.nodes[node].inputs).subspan(1)) {
      if (!name.empty()) name = build.constant(name, divided(graph.constants.at(name), divisors));
    }
  }
  build.finish();
  return result;
}

}  // namespace burnish
