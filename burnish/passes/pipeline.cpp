#include "burnish/passes/pipeline.h"

#include <algorithm>
#include <array>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/exact/hoist_slices.h"
#include "burnish/passes/exact/norms_gelu.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// ONNX Runtime's cost of returning every value's shape grows with the square of their number.
constexpr size_t kMostRestructuredNodes = 20'000;

std::optional<Patch> remove_identity(const Node& node, PassContext& context) {
  return node.is("Identity") ? remove_no_op(node, context) : std::nullopt;
}

}  // namespace

std::span<const Pass> exact_passes() {
  static constexpr auto kPasses = std::to_array<Pass>({
      {"remove-dead-nodes", remove_dead_nodes},
      {"lift-constants", each_node<lift_constant>},
      {"tidy-subgraphs", each_node<tidy_subgraphs>},
      {"remove-no-ops", each_node<remove_no_op>},
      {"fold-shapes", each_node<fold_shape>},
      {"merge-constants", merge_constants},
      {"merge-nodes", merge_nodes},
      {"fold-constants", fold_constants},
      {"merge-transposes", each_node<merge_transposes>},
      {"merge-reshapes", each_node<merge_reshapes>},
      {"merge-slices", each_node<merge_slices>},
      {"fuse-pad", each_node<fuse_pad>},
      {"fuse-batch-norm", each_node<fuse_batch_norm>},
      {"fuse-scale-shift", each_node<fuse_scale_shift>},
      {"flush-denormals", flush_denormals},
  });
  return kPasses;
}

Simplified simplify(const Model& model, Evaluator& evaluator) {
  return run_passes(model, evaluator, exact_passes());
}

Model fold_leftovers(const Model& model, Evaluator& evaluator) {
  static constexpr auto kPasses = std::to_array<Pass>({
      {"remove-identities", each_node<remove_identity>},
      {"fold-constants", fold_constants},
  });
  return run_passes(model, evaluator, kPasses).model;
}

bool restructure(Model& model, Evaluator& evaluator, bool has_cache) {
  const auto has = [&](std::initializer_list<std::string_view> ops) {
    return std::ranges::any_of(model.graph.nodes,
                               [&](const Node& node) { return is_one_of(node, ops); });
  };
  const bool selects = has({"MatMul", "Gemm"}) && has({"Softmax", "Slice", "Gather"});
  if (model.opset() < kStructureOpset || !(selects || has({"Erf", "Tanh", "Sqrt"}))) return false;
  if (model.graph.nodes.size() > kMostRestructuredNodes) {
    throw Unsupported(strf("the graph has {} nodes, and they are sought in at most {}.",
                           model.graph.nodes.size(), kMostRestructuredNodes));
  }
  ValueShapes shapes = observed_shapes(model, evaluator);
  int changes = fuse_functions(model, shapes);
  changes += (has_cache ? respell_cached_attention : lift_attention)(model, shapes, evaluator);
  changes += push_slices(model, shapes);
  if (changes == 0) return false;
  model = fold_leftovers(model, evaluator);
  return true;
}

}  // namespace burnish
