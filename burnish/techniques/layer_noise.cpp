#include "burnish/techniques/layer_noise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "burnish/base/random.h"
#include "burnish/generation/decoder.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

constexpr size_t kUsualNoiseRuns = 42;
constexpr size_t kNoisePositions = 64;

using LayerGroup = std::vector<size_t>;

// Layers have the same role if their weights have the same shape, and they have the same place
// among as many readers of their input.
std::vector<LayerGroup> groups_by_role(const Graph& graph, const std::vector<NoisyLayer>& layers) {
  std::map<std::string, LayerGroup> readers;
  for (size_t i = 0; i < layers.size(); ++i) readers[layers[i].layer.input].push_back(i);
  const size_t most = (layers.size() + kUsualNoiseRuns - 1) / kUsualNoiseRuns;
  std::map<std::tuple<Shape, ptrdiff_t, size_t>, size_t> latest;
  std::vector<LayerGroup> groups;
  for (size_t i = 0; i < layers.size(); ++i) {
    const LayerGroup& beside = readers.at(layers[i].layer.input);
    const auto [role, is_new] =
        latest.try_emplace({graph.constants.at(layers[i].layer.weight).shape(),
                            std::ranges::find(beside, i) - beside.begin(), beside.size()});
    if (is_new || groups[role->second].size() == most) {
      role->second = groups.size();
      groups.emplace_back();
    }
    groups[role->second].push_back(i);
  }
  return groups;
}

Tensor noise_of(const Shape& shape, const std::vector<float>& variances, Random& random) {
  std::vector<float> noise(static_cast<size_t>(element_count(shape)));
  for (size_t i = 0; i < noise.size(); ++i)
    noise[i] = std::sqrt(variances[i % variances.size()]) * (random.uniform() < 0.5 ? -1.0F : 1.0F);
  return Tensor::of(shape, noise);
}

}  // namespace

std::vector<double> divergences_from_noise(const Model& step, const std::vector<NoisyLayer>& layers,
                                           const LogitSamples& expected, Evaluator& evaluator,
                                           Watch& watch) {
  Model probe = step;
  probe.graph.outputs = {{kLogits}};
  Builder build(probe);
  std::vector<std::string> inputs;
  TensorMap silence;
  for (const auto& [layer, variances] : layers) {
    const std::string clean = making(probe.graph, layer.sum)->outputs[0] = build.fresh("clean");
    probe.graph.inputs.push_back({inputs.emplace_back(build.fresh("noise")), DType::f32});
    silence[inputs.back()] = Tensor::scalar(0.0F);
    build.node("Add", {clean, inputs.back()}, {}, layer.sum);
    probe.graph.outputs.push_back({build.node("Shape", {clean})});
  }
  build.finish();

  const Evaluator::Runner run = evaluator.open(probe);
  std::vector<TensorMap> calls;
  std::vector<TensorMap> shapes;
  while (calls.size() < expected.calls_for(kNoisePositions)) {
    calls.push_back(evaluator.call(calls.size()));
    calls.back().insert(silence.begin(), silence.end());
    shapes.push_back(run(calls.back()));
  }
  const std::vector<LayerGroup> groups = groups_by_role(step.graph, layers);
  std::vector<double> divergences(layers.size());
  watch.each("Finding the layers that lose most", groups.size(), [&](size_t number) {
    const LayerGroup& group = groups[number];
    Random random(number);
    const double all = expected.divergence(calls.size(), [&](size_t call) {
      TensorMap feed = calls[call];
      for (const size_t i : group) {
        feed[inputs[i]] = noise_of(shapes[call].at(probe.graph.outputs[1 + i].name).to_ints(),
                                   layers[i].variances, random);
      }
      return run(feed).at(kLogits);
    });
    for (const size_t i : group) divergences[i] = all / static_cast<double>(group.size());
  });
  return divergences;
}

}  // namespace burnish
