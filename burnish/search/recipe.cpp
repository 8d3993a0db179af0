#include "burnish/search/recipe.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/tokens/padding.h"

namespace burnish {
namespace {

constexpr double kLeastPadding = 0.1;

// Returns whether the model changed.
bool try_to_restructure(Arena& arena, Model& model, Evaluator& evaluator) {
  try {
    Model changed = model;
    if (!restructure(changed, evaluator)) return false;
    model = std::move(changed);
    return true;
  } catch (const Error& failure) {
    arena.result().notes.push_back("Attention and slices were left as they are: " +
                                   excuse(failure));
    return false;
  }
}

}  // namespace

Recipe store_recipe(const Job& job, std::string name, Model model) {
  auto files = write_onnx(lowered(model), job.scratch.new_path(".onnx"));
  return {std::move(name), std::move(model), std::move(files)};
}

Id add_unbuilt(Arena& arena, const std::string& name, bool lossless, const std::string& reason) {
  const Id id = arena.add({.name = name, .lossless = lossless});
  arena.retire(id, Outcome::failed, reason);
  return id;
}

std::unique_ptr<Evaluator> steering_evaluator(Arena& arena) {
  const Job& job = arena.job();
  const Calls& calls = arena.course().steering.calls;
  return make_evaluator(job.reference, arena.course().settings.threads,
                        {calls.size(), [&](size_t i) { return job.data.feed(calls[i]); }},
                        job.cache);
}

Recipe cleaned_recipe(Arena& arena, const Recipe& source, bool for_int8, Evaluator& evaluator) {
  const Job& job = arena.job();
  Recipe recipe = source;
  job.watch.each("Cleaning the graph", 1, [&](size_t) {
    Model model = source.model;
    const int64_t opset = for_int8 ? std::max(model.opset(), kStaticOpset) : model.opset();
    bool converted = false;
    try {
      if (opset != model.opset() || !model.functions.empty()) {
        model = job.convert(model, opset);
        converted = true;
      }
    } catch (const Unsupported& failure) {
      arena.result().notes.push_back(strf("The model keeps its opset ({}) and local functions: {}",
                                          model.opset(), excuse(failure)));
    }
    try {
      Simplified simplified = simplify(model, evaluator);
      for (const std::string& line : simplified.skipped) {
        arena.result().notes.push_back("Left out of the clean-up: " + line);
      }
      name_products(simplified.model.graph);
      const bool restructured = try_to_restructure(arena, simplified.model, evaluator);
      if (!converted && !restructured && simplified.applied.empty()) {
        recipe.model = std::move(simplified.model);
        return;
      }
      recipe = store_recipe(job, "cleaned", std::move(simplified.model));
    } catch (const Error& failure) {
      add_unbuilt(arena, "cleaned", true, excuse(failure));
    }
  });
  return recipe;
}

std::optional<Recipe> unpadded_recipe(Arena& arena, const Recipe& recipe, Evaluator& evaluator) {
  const auto is_masked = [](const Node& node) { return as_attention(node) && node.has_input(3); };
  if (std::ranges::none_of(recipe.model.graph.nodes, is_masked)) return std::nullopt;
  std::optional<Recipe> unpadded;
  arena.job().watch.each("Looking for padding", 1, [&](size_t) {
    try {
      // Packing costs the engine next to nothing, and samples of several lengths will be padded
      // whenever they are served in a batch.
      const bool is_free = arena.has_engine();
      const bool batches = is_free || arena.result().batch > 1 || arena.result().goal.tunes_load;
      auto skipped =
          skip_padding(recipe.model, observed_shapes(recipe.model, evaluator), batches, evaluator);
      if (!skipped) return;
      if (skipped->padding < kLeastPadding && !(is_free && arena.job().data.shapes_vary())) return;
      unpadded = store_recipe(arena.job(), "unpadded", std::move(skipped->model));
    } catch (const Error& failure) {
      add_unbuilt(arena, "unpadded", true, excuse(failure));
    }
  });
  return unpadded;
}

}  // namespace burnish
