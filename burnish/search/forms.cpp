#include "burnish/search/forms.h"

#include <algorithm>

#include "burnish/passes/exact/join_products.h"
#include "burnish/search/pace.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A form gains a few per cent, so it gets time only where there is plenty.
constexpr double kLeastSpareShare = 0.55;
// One that a short race shows to be this much slower gets no long one.
constexpr double kClearLoss = 1.02;

}  // namespace

std::string name_suffix(const Form& form) {
  return std::string(form.attention == AttentionForm::fused ? ", fused attention" : "") +
         (form.joined ? ", joined products" : "");
}

Id tune_form(Arena& arena, Id id, const Model& model, Form& form, const AddForm& add) {
  const auto attempt = [&](const Form& other) {
    if (!arena.in_running(id) ||
        spare_seconds(arena, id) < kLeastSpareShare * arena.job().options.time_limit) {
      return;
    }
    const Id twin = add(other);
    if (!arena.in_running(twin)) return;
    if (arena.judge(twin, arena.course().quick, "") && !arena.row(twin).lossless) {
      arena.row(twin).evidence = arena.row(id).evidence;
    }
    arena.time_roughly(twin);
    if (arena.in_running(twin) && kClearLoss * arena.speed(twin) < arena.speed(id)) {
      arena.retire(twin, Outcome::lost, "slower");
    }
    if (fastest(arena, {id, twin}) != twin) return;
    id = twin;
    form = other;
  };
  const auto fusable = [](const Node& node) {
    const auto attention = as_attention(node);
    return attention && !attention->zeroes_nan;
  };
  const RuntimeTraits traits = arena.traits(id);
  if (traits.gains_from_fused_attention && std::ranges::any_of(model.graph.nodes, fusable)) {
    attempt({AttentionForm::fused, form.joined});
  }
  if (traits.gains_from_joined_products && has_parallel_products(model.graph))
    attempt({form.attention, true});
  return id;
}

}  // namespace burnish
