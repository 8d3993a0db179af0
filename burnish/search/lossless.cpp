#include "burnish/search/lossless.h"

#include <algorithm>
#include <utility>

#include "burnish/search/family.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

Id screen(Arena& arena, const Recipe& recipe, const Runtime& runtime) {
  const Id id =
      arena.add({recipe.name, runtime.name(), arena.course().settings, true, recipe.files});
  if (arena.judge(id, arena.course().quick, "")) arena.time_roughly(id);
  return id;
}

Id tune(Arena& arena, Id id, const Recipe& recipe) {
  id = tune_threads(arena, id);
  const Candidate like = arena.row(id);
  if (like.files != recipe.files) return id;
  Form form;
  return tune_form(arena, id, recipe.model, form, [&](const Form& other) {
    return add_version(arena, like, recipe.name, recipe.model, other);
  });
}

}  // namespace

LosslessField screen_lossless(Arena& arena, const Recipe& original, Id original_id,
                              const Recipe& cleaned) {
  const Job& job = arena.job();
  const auto enter = [&](const Recipe& recipe, const Runtime& runtime) {
    if (recipe.files == original.files && &runtime == job.reference.get()) {
      return original_id;
    }
    return screen(arena, recipe, runtime);
  };

  LosslessField field{cleaned};
  for (const auto& runtime : arena.runtimes()) {
    const bool trusted = runtime.get() == &arena.trusted_runtime();
    Id id = enter(field.recipe, *runtime);
    if (!arena.in_running(id) && field.recipe.files != original.files) {
      id = enter(original, *runtime);
      if (arena.in_running(id) && trusted) field.recipe = original;
    }
    // A tie goes to the earlier one.
    field.ids.insert(trusted ? field.ids.begin() : field.ids.end(), id);
  }
  return field;
}

void screen_also(Arena& arena, LosslessField& field, const Recipe& recipe) {
  for (const auto& runtime : arena.runtimes()) {
    const Id id = screen(arena, recipe, *runtime);
    if (arena.in_running(id) && arena.speed(id) > best_speed(arena, field)) field.recipe = recipe;
    field.ids.push_back(id);
  }
}

double best_speed(const Arena& arena, const LosslessField& field) {
  double speed = 1;
  for (Id id : field.ids) speed = std::max(speed, arena.speed(id));
  return speed;
}

void settle_lossless(Arena& arena, LosslessField& field) {
  if (std::exchange(field.settled, true)) return;
  const double best = best_speed(arena, field);
  for (Id& id : field.ids) {
    if (kTuningGain * arena.speed(id) > best) id = tune_shapes(arena, id);
  }
  while (const auto id = fastest(arena, field.ids)) {
    const Id tuned = tune(arena, *id, field.recipe);
    if (!challenges(arena, tuned) || crown(arena, tuned)) return;
    // Those that lost to a wrong candidate get another turn.
    std::erase(field.ids, *id);
    for (Id other : field.ids) {
      if (arena.row(other).outcome == Outcome::lost) arena.retire(other, Outcome::untested, "");
    }
  }
}

}  // namespace burnish
