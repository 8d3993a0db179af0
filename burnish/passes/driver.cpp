#include "burnish/passes/driver.h"

#include "burnish/base/format.h"
#include "burnish/ir/validate.h"

namespace burnish {
namespace {

// Older operators broadcast by other rules.
constexpr int64_t kOldestOpset = 7;
// A round may infer types once, since folded constants reveal more shapes.
constexpr int kMaxRounds = 8;
// A sweep halves a chain of nodes that merge.
constexpr int kMaxSweeps = 32;

// Before IR version 4 every constant had to be listed as an input, and none could be replaced.
void unlist_constants(Model& model) {
  constexpr int64_t kFirstWithPlainConstants = 4;
  if (model.ir_version >= kFirstWithPlainConstants) return;
  model.ir_version = kFirstWithPlainConstants;
  std::erase_if(model.graph.inputs,
                [&](const ValueInfo& input) { return model.graph.constants.contains(input.name); });
}

bool sweep_all(std::span<const Pass> passes, PassContext& context, Simplified& result) {
  bool changed = false;
  for (const Pass& pass : passes) {
    const int count = pass.sweep(context);
    if (count == 0) continue;
    validate(result.model, strf("the pass '{}' broke the graph", pass.name));
    result.applied[std::string(pass.name)] += count;
    changed = true;
  }
  return changed;
}

}  // namespace

int sweep_nodes(Rule rule, PassContext& context) {
  std::vector<Patch> patches;
  for (const Node& node : context.graph().nodes) {
    if (!node.domain.empty() || node.outputs.empty() || node.outputs[0].empty()) continue;
    if (auto patch = rule(node, context)) patches.push_back(std::move(*patch));
  }
  return context.apply(std::move(patches));
}

Simplified run_passes(const Model& model, Evaluator& evaluator, std::span<const Pass> passes) {
  validate<InputError>(model, "the model is not valid ONNX", "Export it again.");
  Simplified result{model};
  result.model.graph.value_infos.clear();
  if (model.opset() < kOldestOpset) {
    result.skipped = {strf("all rules: opset {} is older than {}.", model.opset(), kOldestOpset)};
    return result;
  }
  unlist_constants(result.model);

  PassContext context(result.model, evaluator);
  for (int round = 0; round < kMaxRounds; ++round) {
    context.start_round();
    int sweeps = 0;
    while (sweeps < kMaxSweeps && sweep_all(passes, context, result)) ++sweeps;
    if (sweeps == 0) break;
  }
  result.skipped = std::move(context.skipped);
  return result;
}

}  // namespace burnish
