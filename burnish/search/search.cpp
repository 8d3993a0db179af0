#include "burnish/search/search.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/alternates.h"
#include "burnish/search/framework.h"
#include "burnish/search/generation.h"
#include "burnish/search/gpu.h"
#include "burnish/search/int8.h"
#include "burnish/search/ladder.h"
#include "burnish/search/lossless.h"
#include "burnish/search/pace.h"
#include "burnish/search/selection.h"
#include "burnish/search/survey.h"
#include "burnish/search/text_model.h"
#include "burnish/search/throughput.h"

namespace burnish {
namespace {

// A lossless candidate with this speed-up is worth having early, in case the search is cut short.
constexpr double kEarlyGain = 1.3;
// What it usually takes to pick a lossless candidate and to crown it.
constexpr int kSettlingRaces = 2;

std::vector<Contender> narrow_float_contenders(Arena& arena, const Recipe& recipe) {
  std::vector<Contender> contenders;
  for (const auto& runtime : arena.runtimes()) {
    for (const std::string& precision : runtime->availability().precisions) {
      if (precision == "f32") continue;
      Settings settings = arena.course().settings;
      settings.precision = precision;
      const Id id = arena.add({recipe.name, runtime->name(), settings, false, recipe.files});
      if (auto contender = steer(arena, {id})) {
        contender->id = tune_shapes(arena, contender->id);
        contenders.push_back(*contender);
      }
    }
  }
  return contenders;
}

// What the ladder builds on: the int8 family if it leads, or else the winner's floats.
Family base_family(Arena& arena, std::optional<Family> int8, const std::vector<Contender>& narrow,
                   const Recipe& recipe) {
  const Id winner = arena.result().winner;
  if (int8 && arena.speed(int8->whole.id) >= arena.speed(winner) / kRoughness)
    return std::move(*int8);
  const auto own = std::ranges::find(narrow, winner, &Contender::id);
  return {recipe.name, own == narrow.end() ? Contender{winner} : *own};
}

// The lossless candidates are tuned and gated first only where they might matter.
void find_lossy(Arena& arena, LosslessField& lossless, Evaluator& evaluator) {
  if (best_speed(arena, lossless) >= kEarlyGain) settle_lossless(arena, lossless);
  const std::vector<Contender> narrow = narrow_float_contenders(arena, lossless.recipe);
  Int8Field int8 = try_int8(arena, lossless.recipe, evaluator);
  int8.contenders.insert(int8.contenders.begin(), narrow.begin(), narrow.end());
  std::vector<Contender> early = pick_finalists(arena, std::move(int8.contenders));
  const auto speed_of = [&](const Contender& finalist) { return arena.speed(finalist.id); };
  const double lossless_speed = best_speed(arena, lossless);
  const bool close = std::ranges::any_of(early, [&](const Contender& finalist) {
    return speed_of(finalist) < kTuningGain * lossless_speed;
  });
  // With time for only one final, a safe candidate with a clear lead gets it.
  const auto leads = [&](const Contender& finalist) {
    return finalist.margin >= kSafeMargin && speed_of(finalist) > kRoughness * lossless_speed;
  };
  const bool hurried = std::ranges::any_of(early, leads) &&
                       !has_time_to_race(arena, early.front().id, kSettlingRaces);
  if (close || early.empty()) {
    if (!hurried) settle_lossless(arena, lossless);
    if (!lossless.settled) note_lack_of_time(arena, "tune the lossless versions");
  }

  // The safe ones give a verified result early; only the fastest, if the gate takes long. The
  // others wait for their turn on the ladder.
  const auto is_bold = [](const Contender& finalist) { return finalist.margin < kSafeMargin; };
  const auto first_bold =
      std::find_if(early.begin() + (early.empty() ? 0 : 1), early.end(), is_bold);
  const std::vector<Contender> bold(first_bold, early.end());
  early.erase(first_bold, early.end());
  if (early.size() > 1 && (hurried || is_costly(arena, early.front().id))) {
    const Contender best = std::ranges::max(early, {}, speed_of);
    early = {best};
  }
  if (!hold_final(arena, early)) return leave_ungated(arena, bold);
  const Family family = base_family(arena, std::move(int8.best), narrow, lossless.recipe);
  if (arena.row(family.whole.id).files.empty()) {
    hold_final(arena, bold);
  } else {
    climb_ladder(arena, family, lossless.recipe.model, bold, evaluator);
  }
}

void search_onnx(Arena& arena, const Recipe& original) {
  const Job& job = arena.job();
  const auto plain = steering_evaluator(arena);
  LoweringEvaluator evaluator(*plain);

  std::optional<Id> loaded;
  if (!job.on_gpu) loaded = choose_load(arena);
  const Recipe cleaned =
      cleaned_recipe(arena, original, job.options.max_drop.has_value(), evaluator);
  if (job.on_gpu) return search_gpu(arena, original, cleaned, evaluator);
  LosslessField lossless = screen_lossless(arena, original, cleaned);
  if (loaded) lossless.ids.push_back(*loaded);
  if (const auto unpadded = unpadded_recipe(arena, lossless.recipe, evaluator))
    screen_also(arena, lossless, *unpadded);
  if (allows_lossy(arena)) find_lossy(arena, lossless, evaluator);
  if (arena.row(arena.result().winner).lossless) settle_lossless(arena, lossless);
  confirm_winner(job, arena.result());
  ship_dynamic_twin(arena);
  ship_alternates(arena);
}

void run_search(const Job& job, Result& result) {
  Course course = lay_course(job, Split::steer_and_hold_out, result);
  Arena arena(job, course, result);
  if (job.generation()) return search_text(arena);
  const auto original =
      job.framework ? verified_export(arena) : Recipe{"original", job.model, job.files};
  const Id first = result.winner;
  if (original && !arena.runtimes().empty()) search_onnx(arena, *original);
  if (job.framework) race_runners(arena);
  confirm_winner(job, result);
  survey(arena, first);
}

Result search_samples(const Job& job) {
  Result result = result_for(job);
  try {
    run_search(job, result);
  } catch (const Stopped& stopped) {
    if (result.batches_checked.empty())
      throw RuntimeFailure(
          "the job was interrupted before the model had been checked.\nNothing was written.");
    result.ended_early = stopped.what();
  } catch (const RuntimeFailure& failure) {
    if (result.winner == kBaseline) throw;
    result.notes.push_back(strf("The search could not go on: {}", excuse(failure)));
  }
  confirm_winner(job, result);
  if (result.ended_early.empty() && !may_win(job, result.candidates[result.winner].runtime)) {
    const auto& asked = job.options.runtimes;
    result.notes.push_back(strf("No candidate on {} passed the gate.",
                                asked.empty() ? "the GPU" : join(asked, " or ")));
  }
  if (job.framework) note_what_is_saved(result);
  conclude(job, result);
  return result;
}

}  // namespace

Result search(const Job& job) {
  if (!job.generation()) return search_samples(job);
  const std::vector<size_t> prompts = affordable_prompts(job);
  Result result;
  try {
    with_continuations(job, prompts, [&](const Job& own) { result = search_samples(own); });
  } catch (const Stopped&) {
    throw RuntimeFailure("the job was interrupted.\nNothing was written.");
  }
  describe_prompts(job, prompts, job.data.size(), result);
  return result;
}

}  // namespace burnish
