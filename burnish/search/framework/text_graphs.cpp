// A text model's graphs, each with calibration calls of its own.

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"
#include "burnish/measure/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/exact/norms_gelu.h"
#include "burnish/passes/pipeline.h"
#include "burnish/runtime/decoder.h"
#include "burnish/search/framework/exports.h"
#include "burnish/search/framework/generation.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// Each shows the output layer one position, so there are more of them than prompts.
constexpr size_t kStepCalls = 64;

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

// The step graph, and then any encoder.
std::vector<std::shared_ptr<Study>> studies_of(Trials& trials, const Export& exported) {
  const Job& job = trials.job();
  const int threads = trials.testbed().settings.threads;
  const auto study = [&](const fs::path& file, CalibrationCalls calls) {
    Model model = read_onnx(file);
    drop_annotations(model.graph);
    return study_of(trials, std::move(model),
                    make_evaluator(job.reference, threads, std::move(calls)));
  };
  DecoderGraphs graphs{.step_inputs = read_onnx(exported.model).graph.inputs};
  if (!exported.encoder.empty()) {
    graphs.encoder = job.reference->prepare(exported.encoder, {.threads = threads});
    graphs.encoder_inputs = read_onnx(exported.encoder).graph.inputs;
  }

  const std::vector<size_t> samples = trials.result().calibration;
  const auto prompt = [&job, samples](size_t i) {
    return job.data.feed({{samples[i % samples.size()]}});
  };
  const auto step = [graphs, prompt](size_t i) {
    TensorMap feed = first_step(graphs, partly_continued(prompt(i), i));
    if (graphs.encoder) graphs.encoder->pause();
    return feed;
  };
  const auto encoding = [prompt](size_t i) {
    TensorMap call = prompts_of(prompt(i));
    call.erase(kDecoderTokens);
    return call;
  };
  std::vector studies = {study(exported.model, {kStepCalls, step})};
  if (graphs.encoder) studies.push_back(study(exported.encoder, {samples.size(), encoding}));
  return studies;
}

// Attention is left alone: its lifted form would transpose the whole cache in each step.
Base cleaned_graphs(const Base& exported) {
  Base base{"cleaned"};
  exported.study().watch.each("Cleaning the graph", exported.graphs.size(), [&](size_t i) {
    const Study& study = *exported.graphs[i];
    Evaluator& evaluator = *study.evaluator;
    Model model = simplify(study.model, evaluator).model;
    if (fuse_functions(model, observed_shapes(model, evaluator)) > 0)
      model = fold_leftovers(model, evaluator);
    base.graphs.push_back(std::make_shared<Study>(study.of(std::move(model))));
  });
  return base;
}

// Gives it its files. Returns whether it passes the gate.
bool accept_graphs(Trials& trials, Base& base) {
  const Job& job = trials.job();
  base.files = store_model(job, base.study().model);
  if (base.graphs.size() > 1) base.encoder = store_model(job, base.graphs.back()->model);
  return make_winner(
      trials, build_version(trials, {base}, job.reference->name(), trials.testbed().settings).id);
}

}  // namespace

std::optional<Base> verified_text_graphs(Trials& trials) {
  const Job& job = trials.job();
  if (!job.framework) {
    const Export own{job.files.front(), {}, job.encoder.empty() ? "" : job.encoder.front()};
    return Base{"original", studies_of(trials, own), job.files, job.encoder};
  }
  std::vector<std::string> reasons;
  for (const Exporter& exporter : job.framework->exporters) {
    const size_t hits = job.cache->hits();
    try {
      Base exported{exporter.name, studies_of(trials, write_export(job, exporter))};
      try {
        if (Base cleaned = cleaned_graphs(exported); accept_graphs(trials, cleaned)) return cleaned;
      } catch (const Error& failure) {
        trials.add_unbuilt("cleaned", true, excuse(failure));
      }
      const auto accept = [&] { return accept_graphs(trials, exported); };
      if (accept()) return exported;
      const bool misses = trials.result().candidates.back().outcome == Outcome::rejected;
      if (misses && accept_inexact_export(trials, accept)) return exported;
    } catch (const Error& failure) {
      trials.add_unbuilt(exporter.name, true, excuse(failure));
    }
    reasons.push_back(export_fault(trials.result().candidates.back()));
    if (job.cache->hits() > hits && job.cache->forget(export_key(exporter)))
      return verified_text_graphs(trials);
  }
  trials.result().export_failure = join(reasons, "; ");
  return std::nullopt;
}

}  // namespace burnish
