#include "burnish/passes/pipeline.h"

#include <array>

#include "burnish/passes/simplify/rules.h"

namespace burnish {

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

}  // namespace burnish
