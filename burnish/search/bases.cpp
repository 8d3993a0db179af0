#include "burnish/search/bases.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/tokens/padding.h"
#include "burnish/search/framework/exports.h"
#include "burnish/search/framework/generation.h"

namespace burnish {
namespace {

constexpr double kLeastPadding = 0.1;
constexpr double kUsualCleaningGain = 1.05;

Base changed_base(Trials& trials, const Base& from, std::string name, Model model, double gain) {
  std::vector<fs::path> files = store_model(trials.job(), model);
  return {.name = std::move(name),
          .graphs = {std::make_shared<Study>(from.study().of(std::move(model)))},
          .files = std::move(files),
          .usual_gain = from.usual_gain * gain};
}

// Each returns whether the model changed.
bool try_to_convert(Trials& trials, Model& model, int64_t opset) {
  if (opset == model.opset() && model.functions.empty()) return false;
  try {
    model = trials.job().convert(model, opset);
    return true;
  } catch (const Unsupported& failure) {
    trials.note(strf("The model keeps its opset ({}) and local functions: {}", model.opset(),
                     excuse(failure)));
    return false;
  }
}

bool try_to_restructure(Trials& trials, Model& model, Evaluator& evaluator) {
  try {
    Model changed = model;
    if (!restructure(changed, evaluator)) return false;
    model = std::move(changed);
    return true;
  } catch (const Error& failure) {
    trials.note("Attention and slices were left as they are: " + excuse(failure));
    return false;
  }
}

}  // namespace

std::optional<Base> original_base(Trials& trials) {
  const Job& job = trials.job();
  if (job.generation()) return verified_text_graphs(trials);
  if (job.framework) return verified_export(trials);
  Model model = job.model;
  name_products(model.graph);
  return Base{"original", {study_of(trials, std::move(model))}, job.files};
}

Base cleaned_base(Trials& trials, const Base& source, bool for_int8) {
  if (trials.job().generation()) return source;
  Base base = source;
  trials.job().watch.each("Cleaning the graph", 1, [&](size_t) {
    Evaluator& evaluator = *source.study().evaluator;
    // Without a framework, the job has the model as the user wrote it.
    Model model = trials.job().framework ? source.study().model : trials.job().model;
    bool changed =
        try_to_convert(trials, model, std::max(model.opset(), for_int8 ? kStaticOpset : 0));
    try {
      Simplified simplified = simplify(model, evaluator);
      for (const std::string& line : simplified.skipped)
        trials.note("Left out of the clean-up: " + line);
      name_products(simplified.model.graph);
      changed |=
          try_to_restructure(trials, simplified.model, evaluator) || !simplified.applied.empty();
      if (changed) {
        base = changed_base(trials, source, "cleaned", std::move(simplified.model),
                            kUsualCleaningGain);
      } else {
        base.graphs = {std::make_shared<Study>(source.study().of(std::move(simplified.model)))};
      }
    } catch (const Error& failure) {
      trials.add_unbuilt("cleaned", true, excuse(failure));
    }
  });
  return base;
}

std::optional<Base> unpadded_base(Trials& trials, const Base& cleaned) {
  const Study& study = cleaned.study();
  const auto is_masked = [](const Node& node) { return as_attention(node) && node.has_input(3); };
  if (trials.job().on_gpu || std::ranges::none_of(study.model.graph.nodes, is_masked))
    return std::nullopt;
  std::optional<Base> unpadded;
  study.watch.each("Looking for padding", 1, [&](size_t) {
    try {
      const bool is_free = std::ranges::any_of(trials.runtimes(), [](const auto& runtime) {
        return runtime->traits().gains_from_packed_tokens;
      });
      const bool packs = is_free || trials.result().batch > 1 || trials.result().goal.tunes_load;
      auto skipped = skip_padding(study.model, observed_shapes(study.model, *study.evaluator),
                                  packs, *study.evaluator);
      // Samples of several lengths will be padded whenever they are served in a batch.
      const bool will_be_padded = is_free && trials.job().data.shapes_vary();
      if (!skipped || (skipped->padding < kLeastPadding && !will_be_padded)) return;
      unpadded =
          changed_base(trials, cleaned, "unpadded", std::move(skipped->model),
                       1 / (1 - std::clamp(skipped->padding, kLeastPadding, 1 - kLeastPadding)));
    } catch (const Error& failure) {
      trials.add_unbuilt("unpadded", true, excuse(failure));
    }
  });
  return unpadded;
}

bool is_sound(Trials& trials, const Base& base) {
  const Testbed& testbed = trials.testbed();
  try {
    const auto session = trials.job().reference->prepare(base.files.front(), testbed.settings);
    return testbed.gate->judge(*session, testbed.quick, true, "").fault.empty();
  } catch (const RuntimeFailure& failure) {
    excuse(failure);
    return false;
  }
}

}  // namespace burnish
