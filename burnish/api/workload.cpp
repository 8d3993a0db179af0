#include "burnish/api/workload.h"

#include <algorithm>
#include <numeric>

#include "burnish/formats/onnx/onnx.h"
#include "burnish/runtime/decoder.h"
#include "burnish/runtime/text_sessions.h"
#include "burnish/workloads/continuations.h"
#include "burnish/workloads/text_phases.h"

namespace burnish {
namespace {

// Each prompt is many runs of a graph.
constexpr size_t kComparedPrompts = 4;
constexpr size_t kComparedTokens = 16;

class OneCall final : public Workload {
 public:
  Intake intake(Intake of_inputs, bool /*random*/,
                std::vector<std::string>& /*notes*/) const override {
    return of_inputs;
  }
  TensorMap inputs_for(TensorMap samples) const override { return samples; }
  Dataset compared_samples(Dataset samples, const Graphs& /*lossless*/,
                           JobResources& /*resources*/) const override {
    return samples;
  }
  std::unique_ptr<Session> open(Runtime& runtime, const Graphs& graphs,
                                const Settings& settings) const override {
    return runtime.prepare(graphs.model, settings);
  }
  std::unique_ptr<Session> open_exported(const Graphs& exported, const Graphs& /*own*/,
                                         const Loader& load) const override {
    return load(exported.model);
  }
  std::vector<Phase> phases(const Graphs& graphs, const Shapes& shapes,
                            std::optional<int64_t> /*batch*/) const override {
    return {{"", graphs.model, shapes}};
  }
};

class TextGeneration final : public Workload {
 public:
  TextGeneration(Generator generator, size_t new_tokens)
      : generator_(std::move(generator)), new_tokens_(static_cast<int64_t>(new_tokens)) {}

  std::optional<Generator> generator() const override { return generator_; }

  Intake intake(Intake of_inputs, bool random, std::vector<std::string>& notes) const override {
    return for_prompts(std::move(of_inputs), generator_, random, notes);
  }

  TensorMap inputs_for(TensorMap samples) const override {
    const Shape prompt = samples.at(generator_.inputs.front().name).shape();
    const auto filled = [](const Shape& shape, int64_t value) {
      return Tensor::of(shape, std::vector(static_cast<size_t>(element_count(shape)), value));
    };
    TensorMap inputs;
    for (const std::string& name : names_of(generator_.inputs)) {
      if (name == kDecoderTokens) {
        inputs[name] = filled({prompt[0], 1}, generator_.start.value_or(0));
      } else {
        inputs[name] = samples.contains(name) ? samples.at(name) : filled(prompt, 1);
      }
    }
    return inputs;
  }

  Dataset compared_samples(Dataset samples, const Graphs& lossless,
                           JobResources& resources) const override {
    std::vector<size_t> first(std::min(samples.size(), kComparedPrompts));
    std::iota(first.begin(), first.end(), 0);
    const auto model =
        resources.reference->open_text(lossless.model, lossless.encoder, {this_hardware().cores});
    return continue_prompts(generator_, *model->decoder(), samples, first,
                            {.most_tokens = kComparedTokens}, resources.watch)
        .data;
  }

  std::unique_ptr<Session> open(Runtime& runtime, const Graphs& graphs,
                                const Settings& settings) const override {
    return runtime.prepare_text(graphs.model, graphs.encoder, settings, {generator_.call});
  }

  std::unique_ptr<Session> open_exported(const Graphs& exported, const Graphs& own,
                                         const Loader& load) const override {
    DecoderGraphs graphs{load(exported.model), nullptr, read_onnx(own.model).graph.inputs};
    if (!own.encoder.empty()) {
      graphs.encoder = load(exported.encoder);
      graphs.encoder_inputs = read_onnx(own.encoder).graph.inputs;
    }
    return trial_session(text_model_of(std::move(graphs)), {});
  }

  std::vector<Phase> phases(const Graphs& graphs, const Shapes& shapes,
                            std::optional<int64_t> batch) const override {
    return text_phases(generator_, graphs, shapes, batch, new_tokens_);
  }

 private:
  Generator generator_;
  int64_t new_tokens_;
};

}  // namespace

std::unique_ptr<Workload> workload_of(const Manifest& manifest, const Report& report) {
  if (!manifest.has_feature(kGeneration)) return std::make_unique<OneCall>();
  const Component& component = manifest.components.front();
  return std::make_unique<TextGeneration>(
      generator_for({component.inputs}, component.outputs, json_text(component.call.json)),
      report.new_tokens);
}

Graphs graphs_of(const fs::path& folder, const Variant& variant) {
  return {folder / variant.files.front(),
          variant.encoder.empty() ? fs::path() : folder / variant.encoder.front()};
}

Shapes timed_shapes(const Report& report, const Intake& intake) {
  Shapes shapes = report.typical_shapes;
  std::erase_if(shapes, [&](const auto& entry) {
    return std::ranges::count(intake.inputs, entry.first, &ValueInfo::name) == 0;
  });
  return shapes;
}

}  // namespace burnish
