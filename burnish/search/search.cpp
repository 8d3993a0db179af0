#include "burnish/search/search.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/measure/evaluator.h"
#include "burnish/search/int8.h"
#include "burnish/search/recipe.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

Id add_float(Arena& arena, const Recipe& recipe, const Runtime& runtime,
             const std::string& precision) {
  Settings settings = arena.course().settings;
  settings.precision = precision;
  return arena.add({recipe.name, runtime.name(), settings, precision == "f32", recipe.files});
}

// Returns the recipe that lossy candidates should start from.
Recipe find_lossless(Arena& arena, const Recipe& cleaned) {
  const Job& job = arena.job();
  const Recipe original{"original", job.model, job.files};
  Recipe sound = cleaned;
  const auto enter = [&](const Recipe& recipe, const Runtime& runtime) {
    if (recipe.files == job.files && &runtime == job.runtimes.front().get()) return kBaseline;
    const Id id = add_float(arena, recipe, runtime, "f32");
    if (arena.judge(id, arena.course().quick, "")) arena.time_roughly(id);
    return id;
  };

  std::vector<Id> best;
  for (const auto& runtime : arena.runtimes()) {
    Id id = enter(sound, *runtime);
    if (!arena.in_running(id) && sound.files != job.files) {
      id = enter(original, *runtime);
      if (runtime == job.runtimes.front()) sound = original;
    }
    best.push_back(tune_shapes(arena, id));
  }
  if (auto id = fastest(arena, best)) {
    id = tune_threads(arena, *id);
    if (challenges(arena, *id)) crown(arena, *id);
  }
  return sound;
}

bool allows_lossy(Arena& arena) {
  const Job& job = arena.job();
  Result& result = arena.result();
  const GateRules& rules = arena.course().gate->rules();
  if (rules.budget == 0) return false;
  if (job.random_inputs) {
    result.notes.emplace_back(
        "Random inputs cannot show a drop, so nothing lossy was tried. Give "
        "real samples with --data.");
    return false;
  }
  const size_t needed = samples_needed(rules.metric, rules.budget);
  if (result.held_out.size() >= needed) return true;
  const size_t total = (4 * needed + 2) / 3;
  result.notes.push_back(
      strf("{} cannot show that a drop is within {}, so nothing lossy was tried. That takes at "
           "least {}, and twice as many leave room for a real candidate.",
           counted(result.steering.size() + result.held_out.size() - (job.data.size() == 1 ? 1 : 0),
                   "sample"),
           percent(rules.budget), total));
  return false;
}

std::vector<Contender> narrow_float_contenders(Arena& arena, const Recipe& recipe) {
  std::vector<Contender> contenders;
  for (const auto& runtime : arena.runtimes()) {
    for (const std::string& precision : runtime->availability().precisions) {
      if (precision == "f32") continue;
      if (auto contender = steer(arena, add_float(arena, recipe, *runtime, precision))) {
        contender->id = tune_shapes(arena, contender->id);
        contenders.push_back(*contender);
      }
    }
  }
  return contenders;
}

void run_search(const Job& job, Result& result) {
  const Course course = lay_course(job, Split::steer_and_hold_out, result);
  Arena arena(job, course, result);
  const Calls& calls = course.steering.calls;
  const auto evaluator =
      make_evaluator(job.runtimes.front(), course.settings.threads,
                     {calls.size(), [&](size_t i) { return job.data.feed(calls[i]); }});

  const Recipe recipe = find_lossless(arena, cleaned_recipe(arena, *evaluator));
  if (allows_lossy(arena)) {
    std::vector<Contender> contenders = narrow_float_contenders(arena, recipe);
    std::ranges::move(int8_contenders(arena, recipe.model, *evaluator),
                      std::back_inserter(contenders));
    hold_final(arena, std::move(contenders));
  }
  ship_dynamic_twin(arena);

  const auto& allowed = job.options.runtimes;
  if (!allowed.empty() && std::ranges::count(allowed, arena.row(result.winner).runtime) == 0) {
    result.notes.push_back(strf("No candidate on {} passed the gate.", join(allowed, " or ")));
  }
}

}  // namespace

Result search(const Job& job) {
  Result result = result_for(job);
  try {
    run_search(job, result);
  } catch (const Stopped& stopped) {
    result.ended_early = stopped.what();
  }
  conclude(job, result);
  return result;
}

}  // namespace burnish
