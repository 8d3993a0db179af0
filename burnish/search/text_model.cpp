#include "burnish/search/text_model.h"

#include <algorithm>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/cost/multiplications.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"
#include "burnish/measure/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/exact/norms_gelu.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/prune/prune.h"
#include "burnish/passes/quantize/block_weights.h"
#include "burnish/passes/quantize/centre_inputs.h"
#include "burnish/runtime/decoder.h"
#include "burnish/search/framework.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A call shows the output layer one position, so it takes this many to see its inputs.
constexpr size_t kCentringCalls = 64;
constexpr size_t kTextRangeCalls = 16;

// The prompt with a part of its continuation, which is longer or shorter by `turn`.
TensorMap partly_continued(TensorMap call, size_t turn) {
  std::vector<int64_t> more = call.at(kContinuation).to_ints();
  std::erase(more, -1);
  more.resize((7 * turn + 3) % (more.size() + 1));
  const auto extend = [&](const char* name, const std::vector<int64_t>& values) {
    std::vector<int64_t> all = call.at(name).to_ints();
    all.insert(all.end(), values.begin(), values.end());
    call[name] = Tensor::of<int64_t>({1, std::ssize(all)}, all);
  };
  if (call.contains(kDecoderTokens)) {
    extend(kDecoderTokens, more);
  } else {
    extend(kTokens, more);
    extend(kMask, std::vector<int64_t>(more.size(), 1));
  }
  return call;
}

const char* name_of(TextChange change) {
  if (change == TextChange::int8_dynamic) return "int8 dynamic";
  if (change == TextChange::int8_static) return "int8 static";
  return change == TextChange::int8_weights ? "int8 weights" : "int4 weights";
}

}  // namespace

void with_continuations(const Job& job, const std::vector<size_t>& prompts,
                        const std::function<void(const Job&)>& work) {
  const Generation& generation = *job.generation();
  std::shared_ptr<const Samples> samples;
  job.watch.each("Continuing the prompts", 1,
                 [&](size_t) { samples = generation.continued(prompts, job.options.seed); });
  std::vector<ValueInfo> inputs = generation.inputs;
  for (const char* name : {kContinuation, kChoices}) {
    inputs.push_back({name, DType::i64, std::vector<Dim>(2)});
  }
  const Dataset data(samples, inputs);
  work({.name = job.name,
        .model = job.model,
        .framework = job.framework,
        .data = data,
        .random_inputs = job.random_inputs,
        .options = job.options,
        .reference = job.reference,
        .runtimes = job.runtimes,
        .limits = job.limits,
        .watch = job.watch,
        .scratch = job.scratch,
        .gpu_runtimes = job.gpu_runtimes,
        .cache = job.cache});
}

TextModel::TextModel(Arena& arena, const Export& exported) : arena_(&arena) {
  const Job& job = arena.job();
  const int threads = arena.course().settings.threads;
  for (const fs::path& file : {exported.model, exported.encoder}) {
    if (file.empty()) continue;
    Model& model = parts_.emplace_back(Part{read_onnx(file)}).model;
    drop_annotations(model.graph);
  }
  DecoderGraphs graphs{.step_inputs = parts_.front().model.graph.inputs};
  if (parts_.size() > 1)
    graphs.encoder = job.reference->prepare(exported.encoder, {.threads = threads});

  const std::vector<size_t> samples = arena.result().calibration;
  const auto prompt = [&job, samples](size_t i) {
    return job.data.feed({{samples[i % samples.size()]}});
  };
  const auto step = [graphs, prompt](size_t i) {
    TensorMap feed = first_step(graphs, partly_continued(prompt(i), i));
    if (graphs.encoder) graphs.encoder->pause();
    return feed;
  };
  const auto encoding = [prompt](size_t i) {
    const TensorMap call = prompt(i);
    return TensorMap{{kTokens, call.at(kTokens)}, {kMask, call.at(kMask)}};
  };
  parts_.front().evaluator = make_evaluator(job.reference, threads, {kCentringCalls, step});
  if (parts_.size() == 1) return;
  parts_.back().evaluator = make_evaluator(job.reference, threads, {samples.size(), encoding});
}

// Attention is left alone: its lifted form would transpose the whole cache in each step.
void TextModel::clean() {
  arena_->job().watch.each("Cleaning the graph", parts_.size(), [&](size_t i) {
    Part& part = parts_[i];
    part.model = simplify(part.model, *part.evaluator).model;
    if (fuse_functions(part.model, observed_shapes(part.model, *part.evaluator)) > 0)
      part.model = fold_leftovers(part.model, *part.evaluator);
  });
}

bool TextModel::crown_as(const std::string& name) {
  lossless_ =
      add(name, arena_->job().reference->name(), true, [](const Part& part) { return part.model; });
  return arena_->in_running(lossless_) && crown(*arena_, lossless_);
}

std::optional<TextModel> TextModel::verified(Arena& arena) {
  const Job& job = arena.job();
  std::vector<std::string> reasons;
  for (const Exporter& exporter : job.framework->exporters) {
    const size_t hits = job.cache->hits();
    try {
      const TextModel exported(arena, write_export(job, exporter));
      TextModel model = exported;
      try {
        model.clean();
        if (model.crown_as("cleaned")) return model;
      } catch (const Error& failure) {
        add_unbuilt(arena, "cleaned", true, excuse(failure));
      }
      model = exported;
      const auto crown_it = [&] { return model.crown_as(exporter.name); };
      if (crown_it()) return model;
      const bool misses = arena.result().candidates.back().outcome == Outcome::rejected;
      if (misses && crown_inexact_export(arena, crown_it)) return model;
    } catch (const Error& failure) {
      add_unbuilt(arena, exporter.name, true, excuse(failure));
    }
    reasons.push_back(export_fault(arena.result().candidates.back()));
    if (job.cache->hits() > hits && job.cache->forget(export_key(exporter))) return verified(arena);
  }
  arena.result().export_failure = join(reasons, "; ");
  return std::nullopt;
}

Id TextModel::add(const std::string& name, const std::string& runtime, bool lossless,
                  const std::function<Model(Part&)>& build) {
  Arena& arena = *arena_;
  Candidate row{name, runtime, arena.course().settings, lossless};
  if (const auto built = built_.find(name); built != built_.end()) {
    row.files = arena.row(built->second).files;
    row.encoder = arena.row(built->second).encoder;
    return arena.add(std::move(row));
  }
  try {
    arena.job().watch.each("Building " + name, parts_.size(), [&](size_t i) {
      (i == 0 ? row.files : row.encoder) = store_recipe(arena.job(), name, build(parts_[i])).files;
    });
  } catch (const Error& failure) {
    return add_unbuilt(arena, name, lossless, excuse(failure));
  }
  return built_[name] = arena.add(std::move(row));
}

Id TextModel::add_lossless(const std::string& runtime) {
  return add(std::string(arena_->row(lossless_).name), runtime, true, nullptr);
}

Model TextModel::changed(Part& part, TextChange change) {
  Evaluator& evaluator = *part.evaluator;
  if (!part.quantizer) {
    Model model = centre_inputs(part.model, evaluator, kCentringCalls);
    const ValueShapes shapes = product_shapes(model, evaluator);
    std::vector<Layer> layers = find_layers(model.graph, shapes);
    Calibration calibration = calibrate(model, layers, shapes, evaluator, kTextRangeCalls);
    part.quantizer.emplace(std::move(model), std::move(layers), std::move(calibration));
  }
  Quantizer& quantizer = *part.quantizer;
  const Precision precision = change == TextChange::int8_dynamic  ? Precision::dynamic_int8
                              : change == TextChange::int8_static ? Precision::static_int8
                                                                  : Precision::f32;
  QuantizePlan plan{.tables = true, .keeps_nan = false};
  for (size_t i = 0; i < quantizer.layers().size(); ++i) {
    const bool possible = quantizer.is_calibrated(i) && !quantizer.layers()[i].is_conv;
    plan.layers.push_back(possible ? precision : Precision::f32);
  }
  Model model = quantizer.quantize(plan);
  if (precision != Precision::f32) return model;
  return quantize_blocks(model, change == TextChange::int8_weights ? 8 : 4);
}

Id TextModel::add_changed(const std::string& runtime, TextChange change) {
  return add(name_of(change), runtime, false, [&](Part& part) { return changed(part, change); });
}

Id TextModel::add_pruned(const std::string& runtime, double ratio) {
  return add(strf("{:.3g}% of weights zero", 100 * ratio), runtime, false,
             [&](const Part& part) { return prune_by_magnitude(part.model, ratio); });
}

}  // namespace burnish
