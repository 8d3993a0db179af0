#include "burnish/search/recipe.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/quantize/quantize.h"

namespace burnish {

Recipe store_recipe(const Job& job, std::string name, Model model) {
  auto files = write_onnx(model, job.scratch.new_path(".onnx"));
  return {std::move(name), std::move(model), std::move(files)};
}

Id add_unbuilt(Arena& arena, const std::string& name, bool lossless, const std::string& reason) {
  const Id id = arena.add({.name = name, .lossless = lossless});
  arena.retire(id, Outcome::failed, reason);
  return id;
}

Recipe cleaned_recipe(Arena& arena, const Recipe& source, Evaluator& evaluator) {
  const Job& job = arena.job();
  Recipe recipe = source;
  job.watch.each("Cleaning the graph", 1, [&](size_t) {
    Model model = source.model;
    const int64_t opset =
        job.options.max_drop ? std::max(model.opset(), kStaticOpset) : model.opset();
    bool converted = false;
    try {
      if (opset != model.opset() || !model.functions.empty()) {
        model = job.convert(model, opset);
        converted = true;
      }
    } catch (const Unsupported& failure) {
      arena.result().notes.push_back(strf("The model keeps its opset ({}) and local functions: {}",
                                          model.opset(), first_line(failure.what())));
    }
    try {
      Simplified simplified = simplify(model, evaluator);
      for (const std::string& line : simplified.skipped) {
        arena.result().notes.push_back("Left out of the clean-up: " + line);
      }
      if (!converted && simplified.applied.empty()) return;
      recipe = store_recipe(job, "cleaned", std::move(simplified.model));
    } catch (const Error& failure) {
      add_unbuilt(arena, "cleaned", true, failure.what());
    }
  });
  return recipe;
}

}  // namespace burnish
