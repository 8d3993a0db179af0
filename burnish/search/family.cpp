#include "burnish/search/family.h"

#include "burnish/base/excuse.h"
#include "burnish/passes/exact/join_products.h"
#include "burnish/search/calibration.h"
#include "burnish/search/recipe.h"

namespace burnish {
namespace {

Id add_built(Arena& arena, const Candidate& like, const std::string& name, const Form& form,
             const std::function<Model()>& build) {
  const Id id = arena.add({.name = name + name_suffix(form),
                           .runtime = like.runtime,
                           .settings = like.settings,
                           .lossless = like.lossless,
                           .loses = like.loses});
  try {
    arena.set_files(id, store_recipe(arena.job(), name, lowered(build(), form.attention)).files);
  } catch (const Error& failure) {
    arena.retire(id, Outcome::failed, excuse(failure));
  }
  return id;
}

}  // namespace

Id add_version(Arena& arena, const Candidate& like, const std::string& name, Model model,
               const Form& form) {
  return add_built(arena, like, name, form, [&] {
    if (form.joined) merge_parallel_products(model);
    return std::move(model);
  });
}

Contender add_int8_version(Arena& arena, const Candidate& like, const std::string& name,
                           Quantizer& quantizer, const QuantizePlan& plan, const Form& form,
                           Evaluator& evaluator) {
  Model model = quantizer.model();
  const Id id = add_built(arena, like, name, form, [&] {
    if (!form.joined) return quantizer.quantize(plan);
    merge_parallel_products(model);
    Quantizer joined = quantizer.for_model(model);
    return joined.quantize(quantizer.plan_for(joined, plan));
  });
  arena.row(id).lossless = false;
  return {.id = id, .inspect = integer_share_check(arena, model, evaluator)};
}

std::vector<std::string> spared_layers(const Family& family, const QuantizePlan& plan) {
  std::vector<std::string> names;
  for (size_t i = 0; family.quantizer && i < plan.layers.size(); ++i) {
    if (plan.layers[i] != Precision::f32 || family.plan.layers[i] == Precision::f32) continue;
    names.push_back(family.quantizer->layers()[i].name);
  }
  return names;
}

}  // namespace burnish
