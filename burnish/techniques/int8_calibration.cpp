#include "burnish/techniques/int8_calibration.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/cost/multiplications.h"
#include "burnish/ir/transposed_convolutions.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/quantize/centre_inputs.h"
#include "burnish/passes/quantize/smooth.h"

namespace burnish {
namespace {

constexpr double kLeastRangeCalls = 32;
constexpr double kMostRangeCalls = 128;
constexpr double kCalibrationShare = 0.018;
constexpr size_t kSmoothingCalls = 32;
constexpr size_t kTextRangeCalls = 16;

TensorMap packed(const Calibration& calibration) {
  TensorMap tensors;
  for (const auto& [name, values] : calibration.values) tensors["/" + name] = values.packed();
  for (size_t i = 0; i < calibration.input_means.size(); ++i) {
    const std::vector<double>& means = calibration.input_means[i];
    tensors[std::to_string(i)] = Tensor::of<double>({std::ssize(means)}, means);
  }
  return tensors;
}

Calibration unpacked(const TensorMap& tensors, size_t layers) {
  Calibration calibration;
  for (const auto& [name, state] : tensors) {
    if (name.starts_with('/')) calibration.values[name.substr(1)] = Distribution::unpacked(state);
  }
  for (size_t i = 0; i < layers; ++i)
    calibration.input_means.push_back(tensors.at(std::to_string(i)).to_doubles());
  return calibration;
}

size_t range_calls(const Study& study, const std::vector<Layer>& layers) {
  if (study.generates) return std::min(study.evaluator->call_count(), kTextRangeCalls);
  const double planned =
      std::clamp(study.planned_calls(layers, kCalibrationShare), kLeastRangeCalls, kMostRangeCalls);
  return std::min(study.evaluator->call_count(), static_cast<size_t>(planned));
}

Calibration observe_ranges(Study& study, const Model& model, const std::vector<Layer>& layers,
                           const ValueShapes& shapes) {
  Evaluator& evaluator = *study.evaluator;
  const size_t calls = range_calls(study, layers);
  std::string key;
  if (study.cache.keeps_outputs()) {
    std::vector<std::string> parts = {"calibration", hash_of(model),
                                      platform_of(study.runtime, study.threads)};
    for (size_t i = 0; i < calls; ++i) parts.push_back(hash_of(evaluator.call(i)));
    key = Cache::key_of(std::move(parts));
    if (const auto kept = study.cache.find(key)) return unpacked(*kept, layers.size());
  }
  size_t done = 0;
  study.watch.show("Calibrating", done, calls);
  Calibration calibration = calibrate(model, layers, shapes, evaluator, calls, [&] {
    study.watch.show("Calibrating", ++done, calls);
    study.watch.check();
  });
  if (!key.empty()) study.cache.store(key, packed(calibration));
  return calibration;
}

// As convolutions, they can be quantized. Returns whether there were any.
bool unfold_transposed_convolutions(Model& model) {
  const Graph old = model.graph;
  const GraphIndex index(old);
  Builder build(model);
  bool changed = false;
  for (size_t i = 0; i < old.nodes.size(); ++i) {
    auto blocks = as_block_convolution(old.nodes[i], index, build);
    if (!blocks) continue;
    blocks->node.outputs = {build.fresh(old.nodes[i].outputs[0])};
    build.node("DepthToSpace", blocks->node.outputs, {{"blocksize", blocks->side}},
               old.nodes[i].outputs[0]);
    model.graph.nodes[i] = std::move(blocks->node);
    changed = true;
  }
  if (changed) build.finish();
  return changed;
}

// Evens out the channels of the layers' inputs. Returns the products' shapes in the new model.
ValueShapes even_out(Study& study, Model& model, bool fused_maps) {
  Evaluator& evaluator = *study.evaluator;
  if (study.generates) {
    model = centre_inputs(model, evaluator, kTextRangeCalls);
    return product_shapes(model, evaluator);
  }
  const Work work = fused_maps && unfold_transposed_convolutions(model) ? Work(model, evaluator)
                                                                        : study.shared<Work>();
  if (!work.uncounted.empty()) {
    study.note(
        strf("These are neither quantized nor counted in the share of integer multiplications: {}.",
             join(work.uncounted)));
  }
  ValueShapes shapes = work.shapes;
  if (!study.may_fit) return shapes;
  model = smooth_outliers(model, work.layers, evaluator, kSmoothingCalls, fused_maps);
  for (const Layer& layer : find_layers(model.graph, {}))
    shapes[layer.input] =
        shapes.at(std::ranges::find(work.layers, layer.name, &Layer::name)->input);
  return shapes;
}

}  // namespace

Calibrated::Calibrated(Study& study, bool fused_maps) {
  Model model = study.model;
  ValueShapes shapes;
  study.watch.each("Smoothing outliers", 1,
                   [&](size_t) { shapes = even_out(study, model, fused_maps); });
  std::vector<Layer> layers = find_layers(model.graph, shapes);
  Calibration calibration = observe_ranges(study, model, layers, shapes);
  // Corrected biases are fitted to the samples too.
  for (std::vector<double>& means : calibration.input_means) {
    if (!study.may_fit) std::ranges::fill(means, 0);
  }
  quantizer =
      std::make_shared<Quantizer>(std::move(model), std::move(layers), std::move(calibration));
}

double calibration_seconds(Study& study) {
  if (study.generates) return 0;
  const size_t calls = kSmoothingCalls + range_calls(study, study.shared<Work>().layers);
  // The statistics take about half as long as the model.
  return 2 * study.load_seconds() + 1.5 * static_cast<double>(calls) * study.call_seconds;
}

Calibration recalibrate(Study& study, const Model& model) {
  const ValueShapes shapes = product_shapes(lowered(model), *study.evaluator);
  return observe_ranges(study, model, find_layers(model.graph, shapes), shapes);
}

}  // namespace burnish
