#include "burnish/search/calibration.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/cost/multiplications.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/quantize/smooth.h"
#include "burnish/search/pace.h"
#include "burnish/search/recipe.h"

namespace burnish {
namespace {

constexpr double kLeastCalls = 32;
constexpr double kMostCalls = 128;
constexpr double kCalibrationShare = 0.018;
constexpr size_t kSmoothingCalls = 32;

bool runs_in_integers(const Layer& layer, const Kernel& kernel) {
  const auto tagged = [&](const std::string& name) {
    return name.find(layer.tag) != std::string::npos;
  };
  // OpenVINO renames the kernel that makes an output after that output.
  const std::string& own = kernel.names.at(0);
  const bool renamed =
      own.find("/int8.") == std::string::npos && (own + "/").starts_with(layer.activated + "/");
  return kernel.integer && (renamed || std::ranges::any_of(kernel.names, tagged));
}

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

Calibration observe_ranges(Arena& arena, const Model& model, const std::vector<Layer>& layers,
                           const ValueShapes& shapes, Evaluator& evaluator) {
  const Job& job = arena.job();
  const double affordable =
      std::clamp(planned_calls(arena, layers, kCalibrationShare), kLeastCalls, kMostCalls);
  const size_t calls = std::min(evaluator.call_count(), static_cast<size_t>(affordable));
  std::string key;
  if (job.cache->keeps_outputs()) {
    std::vector<std::string> parts = {"calibration", hash_of(model),
                                      platform_of(*job.reference, arena.course().settings.threads)};
    for (size_t i = 0; i < calls; ++i) parts.push_back(hash_of(evaluator.call(i)));
    key = Cache::key_of(std::move(parts));
    if (const auto kept = job.cache->find(key)) return unpacked(*kept, layers.size());
  }
  size_t done = 0;
  job.watch.show("Calibrating", done, calls);
  Calibration calibration = calibrate(model, layers, shapes, evaluator, calls, [&] {
    job.watch.show("Calibrating", ++done, calls);
    job.watch.check();
  });
  if (!key.empty()) job.cache->store(key, packed(calibration));
  return calibration;
}

std::optional<Calibrated> calibrate_or_throw(Arena& arena, Model model, Evaluator& evaluator) {
  auto& notes = arena.result().notes;
  name_products(model.graph);
  const Model plain = lowered(model);
  ValueShapes shapes = product_shapes(plain, evaluator);
  std::vector<Layer> layers = find_layers(model.graph, shapes);
  const ProductCount count = count_products(plain, shapes, evaluator);
  if (!count.uncounted.empty()) {
    notes.push_back(
        strf("These are neither quantized nor counted in the share of integer multiplications: {}.",
             join(count.uncounted)));
  }
  if (layers.empty()) {
    notes.emplace_back(
        "Nothing was quantized: the top graph has no Conv, MatMul, Gemm or LSTM with constant "
        "float32 "
        "weights.");
    return std::nullopt;
  }

  // Smoothing and corrected biases are fitted to the samples too.
  const bool may_fit = !arena.course().class_gap;
  arena.job().watch.each("Smoothing outliers", may_fit ? 1 : 0, [&](size_t) {
    model = smooth_outliers(model, layers, evaluator, kSmoothingCalls);
    const std::vector<Layer> smoothed = find_layers(model.graph, {});
    for (const Layer& layer : smoothed) {
      const auto before = std::ranges::find(layers, layer.name, &Layer::name);
      shapes[layer.input] = shapes.at(before->input);
    }
    layers = find_layers(model.graph, shapes);
  });
  Calibration calibration = observe_ranges(arena, model, layers, shapes, evaluator);
  for (std::vector<double>& means : calibration.input_means) {
    if (!may_fit) std::ranges::fill(means, 0);
  }
  return Calibrated{{std::move(model), std::move(layers), std::move(calibration)},
                    count.multiplications};
}

}  // namespace

std::optional<Calibrated> calibrate_model(Arena& arena, const Model& model, Evaluator& evaluator) {
  try {
    return calibrate_or_throw(arena, model, evaluator);
  } catch (const RuntimeFailure& failure) {
    add_unbuilt(arena, "int8", false, excuse(failure));
    return std::nullopt;
  }
}

std::function<void(Id)> integer_share_check(Arena& arena, std::vector<Layer> layers,
                                            double multiplications) {
  return [&arena, layers = std::move(layers), multiplications](Id id) {
    if (arena.row(id).integer_share) return;
    arena.attempt(id, [&] {
      Candidate& row = arena.row(id);
      const TensorMap inputs = arena.job().data.feed(arena.course().timed.front());
      const auto kernels =
          arena.runtime(row.runtime).kernels(row.files.front(), row.settings, inputs, 0);
      double sum = 0;
      for (const Layer& layer : layers) {
        const auto integer = [&](const Kernel& kernel) { return runs_in_integers(layer, kernel); };
        if (std::ranges::any_of(kernels, integer)) sum += layer.multiplications;
      }
      row.integer_share = sum > 0 ? sum / multiplications : 0;
      if (sum == 0 && !arena.result().goal.by_size) {
        arena.retire(id, Outcome::lost, "the runtime runs it in float");
      }
    });
  };
}

Calibration recalibrate(Arena& arena, const Model& model, Evaluator& evaluator) {
  const ValueShapes shapes = product_shapes(lowered(model), evaluator);
  return observe_ranges(arena, model, find_layers(model.graph, shapes), shapes, evaluator);
}

std::function<void(Id)> integer_share_check(Arena& arena, Model model, Evaluator& evaluator) {
  return [&arena, &evaluator, plain = lowered(std::move(model))](Id id) {
    arena.attempt(id, [&] {
      const ValueShapes shapes = product_shapes(plain, evaluator);
      integer_share_check(arena, find_layers(plain.graph, shapes),
                          count_products(plain, shapes, evaluator).multiplications)(id);
    });
  };
}

}  // namespace burnish
