#include "burnish/passes/quantize/calibrate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace burnish {
namespace {

constexpr int64_t kValuesPerCall = 1 << 15;

struct ValueProbe {
  std::string least;
  std::string greatest;
  std::string some;
  int64_t step = 1;
};

// A step that shares no factor with the size visits every channel, whatever the layout.
int64_t sampling_step(int64_t size) {
  int64_t step = std::max<int64_t>(1, size / kValuesPerCall);
  while (size > 0 && std::gcd(step, size) != 1) ++step;
  return step;
}

ValueProbe probe_value(Builder& build, const std::string& value, const Shape& shape) {
  const int64_t step = sampling_step(element_count(shape));
  const std::string flat = build.node("Reshape", {value, build.ints({-1})});
  return {build.node("ReduceMin", {flat}), build.node("ReduceMax", {flat}),
          build.node("Slice", {flat, build.ints({0}), build.ints({INT64_MAX}), build.ints({0}),
                               build.ints({step})}),
          step};
}

}  // namespace

std::string probe_means(Builder& build, const Layer& layer, const std::string& value,
                        int64_t channels) {
  if (layer.is_conv) return build.node("GlobalAveragePool", {value});
  return build.along("ReduceMean", build.rows(value, channels), {0});
}

Calibration calibrate(const Model& model, const std::vector<Layer>& layers,
                      const ValueShapes& shapes, Evaluator& evaluator, size_t calls,
                      const std::function<void()>& after_call) {
  Model probe = model;
  Builder build(probe);
  Calibration calibration;
  std::map<std::string, ValueProbe> values;
  std::vector<std::string> means;
  for (const Layer& layer : layers) {
    const Shape& shape = shapes.at(layer.input);
    if (!values.contains(layer.input)) values[layer.input] = probe_value(build, layer.input, shape);
    if (layer.is_conv) {
      values[layer.activated] = probe_value(build, layer.activated, shapes.at(layer.sum));
    }
    const int64_t channels = layer.is_conv ? shape.at(1) : shape.back();
    means.push_back(probe_means(build, layer, layer.input, channels));
    calibration.input_means.emplace_back(static_cast<size_t>(channels));
  }
  probe.graph.outputs.clear();
  for (const std::string& name : means) probe.graph.outputs.push_back({name});
  for (const auto& [value, names] : values) {
    probe.graph.outputs.insert(probe.graph.outputs.end(),
                               {{names.least}, {names.greatest}, {names.some}});
  }
  remove_unused(probe.graph);

  std::vector<double> rows(layers.size());
  evaluator.observe(probe, calls, [&](const TensorMap& outputs) {
    const auto floats = [&](const std::string& name) { return outputs.at(name).values<float>(); };
    for (const auto& [value, names] : values) {
      calibration.values[value].add(floats(names.least)[0], floats(names.greatest)[0],
                                    floats(names.some), names.step);
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      const auto seen = floats(means[i]);
      if (!std::ranges::all_of(seen, [](float mean) { return std::isfinite(mean); })) continue;
      auto& sums = calibration.input_means[i];
      for (size_t k = 0; k < seen.size(); ++k) sums[k % sums.size()] += seen[k];
      rows[i] += static_cast<double>(seen.size()) / static_cast<double>(sums.size());
    }
    if (after_call) after_call();
  });
  for (size_t i = 0; i < layers.size(); ++i) {
    for (double& mean : calibration.input_means[i]) mean /= std::max(1.0, rows[i]);
  }
  return calibration;
}

}  // namespace burnish
