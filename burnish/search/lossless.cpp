#include "burnish/search/lossless.h"

#include <algorithm>
#include <utility>

#include "burnish/search/selection.h"

namespace burnish {

LosslessField screen_lossless(Arena& arena, const Recipe& original, const Recipe& cleaned) {
  const Job& job = arena.job();
  const auto enter = [&](const Recipe& recipe, const Runtime& runtime) {
    if (recipe.files == original.files && &runtime == job.runtimes.front().get()) {
      return arena.result().winner;
    }
    const Id id =
        arena.add({recipe.name, runtime.name(), arena.course().settings, true, recipe.files});
    if (arena.judge(id, arena.course().quick, "")) arena.time_roughly(id);
    return id;
  };

  LosslessField field{cleaned};
  for (const auto& runtime : arena.runtimes()) {
    Id id = enter(field.recipe, *runtime);
    if (!arena.in_running(id) && field.recipe.files != original.files) {
      id = enter(original, *runtime);
      if (arena.in_running(id) && runtime == arena.runtimes().front()) field.recipe = original;
    }
    field.ids.push_back(id);
  }
  return field;
}

double best_speed(const Arena& arena, const LosslessField& field) {
  double speed = 1;
  for (Id id : field.ids) speed = std::max(speed, arena.speed(id));
  return speed;
}

void settle_lossless(Arena& arena, LosslessField& field) {
  if (std::exchange(field.settled, true)) return;
  for (Id& id : field.ids) id = tune_shapes(arena, id);
  while (const auto id = fastest(arena, field.ids)) {
    const Id tuned = tune_threads(arena, *id);
    if (!challenges(arena, tuned) || crown(arena, tuned)) return;
    // Those that lost to a wrong candidate get another turn.
    std::erase(field.ids, *id);
    for (Id other : field.ids) {
      if (arena.row(other).outcome == Outcome::lost) arena.retire(other, Outcome::untested, "");
    }
  }
}

}  // namespace burnish
