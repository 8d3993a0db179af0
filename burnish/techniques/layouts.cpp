// Ways to write the same arithmetic. Which is faster depends on the runtime and the processor.

#include <algorithm>

#include "burnish/passes/exact/join_products.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

constexpr double kUsualLayoutGain = 1.01;

}  // namespace

std::shared_ptr<Tuner> fused_attention(Study& study, const Target& target) {
  const auto fusable = [](const Node& node) {
    const auto attention = as_attention(node);
    return attention && !attention->zeroes_nan;
  };
  require(target.traits.gains_from_fused_attention, "the runtime has no kernel for attention.");
  require(std::ranges::any_of(study.model.graph.nodes, fusable), "the model has no attention.");
  return std::make_shared<PlainTuner>(kUsualLayoutGain, "fused attention",
                                      [](Draft& draft) { draft.attention = AttentionForm::fused; });
}

std::shared_ptr<Tuner> joined_products(Study& study, const Target& target) {
  require(has_parallel_products(study.model.graph), "no products read the same value.");
  return std::make_shared<PlainTuner>(
      target.traits.gains_from_joined_products ? kUsualLayoutGain : 1, "joined products",
      [](Draft& draft) { draft.changed |= merge_parallel_products(draft.model) > 0; });
}

}  // namespace burnish
