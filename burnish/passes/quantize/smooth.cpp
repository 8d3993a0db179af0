#include "burnish/passes/quantize/smooth.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "burnish/ir/builder.h"
#include "burnish/passes/quantize/scalable.h"

namespace burnish {
namespace {

using Channels = std::vector<float>;

constexpr double kActivationLevels = 255;
constexpr double kWeightLevels = 90;  // on each side, about, within the limit on pairs
constexpr double kLeastGain = 2;
constexpr double kLeastFreeGain = 1.1;

struct Statistics {
  std::vector<Channels> least;  // by call
  std::vector<Channels> greatest;
  Channels energy;
};

using Observed = std::map<std::string, Statistics>;  // by activation

Observed observe(Model probe, const std::vector<ScalableGroup>& groups, Evaluator& evaluator,
                 size_t calls) {
  Builder build(probe);
  probe.graph.outputs.clear();
  Observed observed;
  std::map<std::string, std::vector<std::string>> probes;  // least, greatest, mean square
  for (const ScalableGroup& group : groups) {
    for (const auto& [input, layers] : group.readers) {
      const bool is_conv = layers.front()->is_conv;
      const std::string rows = is_conv ? build.reshape(input, {0, 0, -1})
                                       : build.rows(input, static_cast<int64_t>(group.channels));
      const Ints axes = is_conv ? Ints{0, 2} : Ints{0};
      probes[input] = {build.along("ReduceMin", rows, axes), build.along("ReduceMax", rows, axes),
                       build.along("ReduceMean", build.node("Mul", {rows, rows}), axes)};
      for (const std::string& name : probes[input]) probe.graph.outputs.push_back({name});
      observed[input].energy.resize(group.channels);
    }
  }
  remove_unused(probe.graph);
  evaluator.observe(probe, calls, [&](const TensorMap& outputs) {
    for (const auto& [input, names] : probes) {
      const Channels energy = outputs.at(names[2]).to_floats();
      if (!std::ranges::all_of(energy, [](float value) { return std::isfinite(value); })) continue;
      Statistics& seen = observed.at(input);
      seen.least.push_back(outputs.at(names[0]).to_floats());
      seen.greatest.push_back(outputs.at(names[1]).to_floats());
      for (size_t k = 0; k < energy.size(); ++k) seen.energy[k] += energy[k];
    }
  });
  return observed;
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
double predicted_error(const Statistics& seen, const std::vector<const Layer*>& layers,
                       const Graph& graph, const Channels& divisors) {
  double step_squares = 0;
  for (size_t call = 0; call < seen.least.size(); ++call) {
    float low = 0;
    float high = 0;
    for (size_t k = 0; k < divisors.size(); ++k) {
      low = std::min(low, seen.least[call][k] / divisors[k]);
      high = std::max(high, seen.greatest[call][k] / divisors[k]);
    }
    step_squares += std::pow((high - low) / kActivationLevels, 2);
  }
  Channels energy = seen.energy;
  for (size_t k = 0; k < divisors.size(); ++k) energy[k] /= divisors[k] * divisors[k];

  double error = 0;
  for (const Layer* layer : layers) {
    const Tensor stored = graph.constants.at(layer->weight).aligned();
    const auto weights = stored.values<float>();
    struct Output {
      float peak = 0;
      float squares = 0;
      float energy = 0;
    };
    std::vector<Output> outputs(static_cast<size_t>(stored.shape()[layer->outputs_first ? 0 : 1]));
    each_weight(*layer, stored.shape(), weights, divisors.size(),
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
std::optional<Channels> best_divisors(const ScalableGroup& group, const Observed& observed,
                                      const Graph& graph, bool is_free) {
  Channels sizes(group.channels);
  for (const auto& [input, layers] : group.readers) {
    const Statistics& seen = observed.at(input);
    for (size_t call = 0; call < seen.least.size(); ++call) {
      for (size_t k = 0; k < group.channels; ++k) {
        sizes[k] = std::hypot(sizes[k], std::max(-seen.least[call][k], seen.greatest[call][k]));
      }
    }
  }
  Channels sorted = sizes;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  if (median <= 0 || (sorted.back() < 2 * median && !is_free)) return std::nullopt;

  std::map<std::string, double> before;
  for (const auto& [input, layers] : group.readers) {
    before[input] = predicted_error(observed.at(input), layers, graph, Channels(group.channels, 1));
  }
  std::optional<Channels> best;
  double least = static_cast<double>(before.size()) / (is_free ? kLeastFreeGain : kLeastGain);
  for (float strength : {0.3F, 0.5F, 0.7F, 0.9F}) {
    Channels divisors = sizes;
    for (float& divisor : divisors) divisor = std::pow(std::max(1.0F, divisor / median), strength);
    double error = 0;
    for (const auto& [input, layers] : group.readers)
      error += predicted_error(observed.at(input), layers, graph, divisors) / before.at(input);
    if (error < least) {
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
                      size_t calls, bool fused_maps) {
  const GraphIndex index(model.graph);
  const std::vector<ScalableGroup> groups = find_scalable_groups(index, layers, fused_maps);
  if (groups.empty()) return model;
  const Observed observed = observe(model, groups, evaluator, calls);

  Model result = model;
  Graph& graph = result.graph;
  Builder build(result);
  std::vector<std::pair<size_t, Channels>> folds;  // by producer
  for (const ScalableGroup& group : groups) {
    const Layer& first = *group.readers.begin()->second.front();
    const auto divisors = best_divisors(group, observed, model.graph, fused_maps && first.is_conv);
    if (!divisors) continue;
    for (const Node* producer : group.producers)
      folds.emplace_back(producer - model.graph.nodes.data(), *divisors);
    for (const auto& [input, readers] : group.readers) {
      std::string smoothed = input;
      if (group.producers.empty()) {
        Shape shape(first.is_conv ? graph.constants.at(first.weight).rank() - 1 : 1, 1);
        shape.front() = std::ssize(*divisors);
        const Tensor ones = Tensor::of(shape, Channels(divisors->size(), 1));
        smoothed =
            build.node("Mul", {input, build.constant(input + "/factors", divided(ones, *divisors))},
                       {}, build.fresh(input + "/smoothed"));
        for (const Node* reader : index.readers(input)) {
          if (!first.is_conv || !reader->is("Add")) continue;
          const std::string restored = build.node(
              "Mul", {smoothed, build.constant(input + "/divisors", Tensor::of(shape, *divisors))});
          std::ranges::replace(graph.nodes[reader - model.graph.nodes.data()].inputs, input,
                               restored);
        }
      }
      for (const Layer* layer : readers) {
        Tensor& stored = graph.constants.at(layer->weight);
        Channels weights = stored.to_floats();
        each_weight(*layer, stored.shape(), weights, group.channels,
                    [&](size_t channel, size_t, float& weight) { weight *= (*divisors)[channel]; });
        stored = Tensor::of(stored.shape(), weights);
        graph.nodes[layer->node].inputs[0] = smoothed;
      }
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
