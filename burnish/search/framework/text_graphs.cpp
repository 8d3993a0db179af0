// A text model's graphs, each with calibration calls of its own.

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"
#include "burnish/measure/text.h"
#include "burnish/passes/pipeline.h"
#include "burnish/runtime/decoder.h"
#include "burnish/search/framework/drawn_texts.h"
#include "burnish/search/framework/exports.h"
#include "burnish/search/framework/generation.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

using Prompted = std::function<TensorMap(size_t)>;

constexpr size_t kMostRememberedBytes = size_t{512} << 20;

// An encoder costs far more than the step, and a study comes back to the same few prompts.
class RememberingEncoder final : public Session {
 public:
  explicit RememberingEncoder(std::shared_ptr<Session> inner) : inner_(std::move(inner)) {}

  TensorMap run(const TensorMap& inputs) override {
    const auto known = std::ranges::find(calls_, inputs, &Remembered::first);
    if (known != calls_.end()) return known->second;
    TensorMap outputs = inner_->run(inputs);
    inner_->pause();
    for (const auto& [name, tensor] : outputs) bytes_ += tensor.bytes().size();
    if (bytes_ <= kMostRememberedBytes) calls_.emplace_back(inputs, outputs);
    return outputs;
  }

 private:
  using Remembered = std::pair<TensorMap, TensorMap>;

  std::shared_ptr<Session> inner_;
  std::vector<Remembered> calls_;
  size_t bytes_ = 0;
};

// Its calls are the first steps of so many texts.
std::shared_ptr<Evaluator> step_evaluator(Trials& trials, const DecoderGraphs& graphs, size_t count,
                                          const Prompted& text) {
  const auto step = [graphs, text](size_t i) { return first_step(graphs, text(i)); };
  return make_evaluator(trials.job().reference, trials.testbed().settings.threads, {count, step});
}

// The step graph, and then any encoder.
std::vector<std::shared_ptr<Study>> studies_of(Trials& trials, const Export& exported) {
  const Job& job = trials.job();
  const int threads = trials.testbed().settings.threads;
  const auto study = [&](const fs::path& file, std::shared_ptr<Evaluator> evaluator) {
    Model model = read_onnx(file);
    drop_annotations(model.graph);
    return study_of(trials, std::move(model), std::move(evaluator));
  };
  DecoderGraphs graphs{.step_inputs = read_onnx(exported.model).graph.inputs};
  if (!exported.encoder.empty()) {
    graphs.encoder = std::make_shared<RememberingEncoder>(
        job.reference->prepare(exported.encoder, {.threads = threads}));
    graphs.encoder_inputs = read_onnx(exported.encoder).graph.inputs;
  }

  const std::vector<size_t> samples = trials.result().calibration;
  const auto sample = [&job, samples](size_t i) { return job.data.feed({{samples.at(i)}}); };
  const auto whole = [sample](size_t i) {
    const TensorMap call = sample(i);
    return continued_with(prompts_of(call), call.at(kContinuation).to_ints());
  };
  std::vector studies = {
      study(exported.model, step_evaluator(trials, graphs, samples.size(), whole))};
  studies.front()->drawn_texts = [&trials, graphs, threads](Runtime& runtime) {
    const Candidate& exact = trials.row(trials.result().shipped.back().candidate);
    const auto texts = std::make_shared<std::vector<TensorMap>>(draw_texts(
        trials,
        *runtime.open_text(exact.files.front(), graphs.encoder ? exact.encoder.front() : fs::path(),
                           {threads})));
    return step_evaluator(trials, graphs, texts->size(),
                          [texts](size_t i) { return texts->at(i); });
  };
  if (!graphs.encoder) return studies;
  const auto encoding = [sample](size_t i) {
    TensorMap call = prompts_of(sample(i));
    call.erase(kDecoderTokens);
    return call;
  };
  studies.push_back(
      study(exported.encoder, make_evaluator(job.reference, threads, {samples.size(), encoding})));
  return studies;
}

Base cleaned_graphs(const Base& exported) {
  Base base{"cleaned"};
  exported.study().watch.each("Cleaning the graph", exported.graphs.size(), [&](size_t i) {
    const Study& study = *exported.graphs[i];
    LoweringEvaluator evaluator(*study.evaluator);
    Model model = simplify(study.model, evaluator).model;
    name_products(model.graph);
    restructure(model, evaluator, i == 0);
    base.graphs.push_back(std::make_shared<Study>(study.of(lowered(std::move(model)))));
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
