#include "burnish/search/search.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/framework.h"
#include "burnish/search/generation.h"
#include "burnish/search/gpu.h"
#include "burnish/search/int8.h"
#include "burnish/search/ladder.h"
#include "burnish/search/lossless.h"
#include "burnish/search/pace.h"
#include "burnish/search/selection.h"
#include "burnish/search/shipping.h"
#include "burnish/search/survey.h"
#include "burnish/search/text_model.h"
#include "burnish/search/throughput.h"

namespace burnish {
namespace {

// A lossless candidate with this speed-up is worth having early, in case the search is cut short.
constexpr double kEarlyGain = 1.3;
// What it usually takes to pick a lossless candidate and to crown it.
constexpr int kSettlingRaces = 2;
// Anything else goes before int8 only while this share of the time limit is spare, and a final is
// quick.
constexpr double kPlentyShare = 0.75;
constexpr int kPlentyRaces = 20;
// An alternate with this margin is gated before pruning, whose last step usually ends the sequence.
constexpr double kAlternateMargin = 1.5;

// Whether int8 goes before the lossless candidates. It does if screening them could leave it too
// little time: it needs about so many finals, for its calibration, its trials and its own. It also
// does on a slow model that the engine takes, where no lossless candidate comes near it.
bool starts_with_int8(Arena& arena) {
  constexpr double kFinalsForInt8 = 5;
  constexpr double kSlowFinalSeconds = 2;
  const Id winner = arena.result().winner;
  const double seconds = final_seconds(arena, winner);
  return spare_seconds(arena, winner) < kFinalsForInt8 * seconds ||
         (seconds > kSlowFinalSeconds && arena.has_engine());
}

// A quick check that leaves no row, of a recipe that int8 is to build on before it is screened.
bool is_sound(Arena& arena, const Recipe& recipe) {
  const Course& course = arena.course();
  try {
    const auto session = arena.runtimes().front()->prepare(recipe.files.front(), course.settings);
    return course.gate->judge(*session, course.quick, true, "").fault.empty();
  } catch (const DiskFull&) {
    throw;
  } catch (const RuntimeFailure&) {
    return false;
  }
}

bool has_plenty_of_time(Arena& arena) {
  const Id winner = arena.result().winner;
  return !is_costly(arena, winner) && has_time_to_race(arena, winner, kPlentyRaces) &&
         spare_seconds(arena, winner) > kPlentyShare * arena.job().options.time_limit;
}

std::vector<Contender> narrow_float_contenders(Arena& arena, const Recipe& recipe,
                                               bool after_int8) {
  std::vector<Contender> contenders;
  for (const auto& runtime : arena.runtimes()) {
    for (const std::string& precision : runtime->availability().precisions) {
      if (precision == "f32") continue;
      if (after_int8 && !has_time_to_race(arena, arena.result().winner, kSettlingRaces)) {
        note_lack_of_time(arena, "try " + precision);
        continue;
      }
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

// The lossless candidates are tuned and gated first only where they might matter. If int8 goes
// first, `screen_rest` screens them once it has had its turn.
void find_lossy(Arena& arena, LosslessField& lossless, const std::function<void()>& screen_rest,
                Evaluator& evaluator) {
  if (const auto& gap = arena.course().class_gap) {
    note_once(arena,
              strf("Nothing was pruned or given static ranges: {}, and a change that is fitted to "
                   "them could ruin the others. Give samples of every class.",
                   describe(*gap)));
  }
  if (best_speed(arena, lossless) >= kEarlyGain && has_plenty_of_time(arena))
    settle_lossless(arena, lossless);
  Int8Field int8 = try_int8(arena, lossless.recipe, evaluator, lossless.ids.empty());
  const std::vector<Contender> narrow =
      narrow_float_contenders(arena, lossless.recipe, !int8.contenders.empty());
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
  if ((close || early.empty()) && !lossless.ids.empty()) {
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
  hold_final(arena, early);
  // No lossless candidate beats the engine's int8, so pruning has the better claim to the time.
  const Candidate leader = arena.row(arena.result().winner);
  if (leader.lossless || arena.job().traits(leader.runtime).stock) screen_rest();
  if (!is_costly(arena, arena.result().winner)) gate_alternates(arena, kAlternateMargin);
  const Family family = base_family(arena, std::move(int8.best), narrow, lossless.recipe);
  if (arena.row(family.whole.id).files.empty() || arena.course().class_gap ||
      !arena.held_out().is_open()) {
    hold_final(arena, bold);
  } else {
    climb_ladder(arena, family, lossless.recipe.model, bold, evaluator);
  }
  screen_rest();
}

void search_onnx(Arena& arena, const Recipe& original) {
  const Job& job = arena.job();
  const auto plain = steering_evaluator(arena);
  LoweringEvaluator evaluator(*plain);

  const Id original_id = arena.result().winner;
  std::optional<Id> loaded;
  if (!job.on_gpu) loaded = choose_load(arena);
  const Recipe cleaned =
      cleaned_recipe(arena, original, job.options.max_drop.has_value(), evaluator);
  if (job.on_gpu) return search_gpu(arena, original, cleaned, evaluator);
  const bool lossy = allows_lossy(arena);
  const auto unpadded = unpadded_recipe(arena, cleaned, evaluator);
  const auto screened = [&] {
    LosslessField field = screen_lossless(arena, original, original_id, cleaned);
    if (loaded) field.ids.push_back(*loaded);
    if (unpadded && field.recipe.files == cleaned.files) screen_also(arena, field, *unpadded);
    return field;
  };
  const Recipe& leanest = unpadded ? *unpadded : cleaned;
  LosslessField lossless = lossy && starts_with_int8(arena) && is_sound(arena, leanest)
                               ? LosslessField{leanest}
                               : screened();
  const auto screen_rest = [&] {
    if (!lossless.ids.empty()) return;
    const Id winner = arena.result().winner;
    if (!arena.row(winner).lossless && !has_time_to_race(arena, winner, kSettlingRaces))
      return note_lack_of_time(arena, "try the lossless versions");
    lossless.ids = screened().ids;
    if (best_speed(arena, lossless) > arena.speed(winner)) settle_lossless(arena, lossless);
  };
  if (lossy) find_lossy(arena, lossless, screen_rest, evaluator);
  if (arena.row(arena.result().winner).lossless) settle_lossless(arena, lossless);
  confirm_winner(job, arena.result());
  gate_dynamic_twin(arena);
  gate_stock_twin(arena);
  gate_alternates(arena, 0);
}

void run_search(const Job& job, Result& result) {
  Course course = lay_course(job, Split::steer_and_hold_out, result);
  Arena arena(job, course, result);
  if (job.generation()) return search_text(arena);
  const auto original =
      job.framework ? verified_export(arena) : Recipe{"original", job.model, job.files};
  const Id first = result.winner;
  if (original) arena.keep_runtimes_for(original->model);
  if (original && !arena.runtimes().empty()) search_onnx(arena, *original);
  if (job.framework) race_runners(arena);
  arena.race_again_if_noisy();
  confirm_winner(job, result);
  complete_shipment(job, result);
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
    result.failure = excuse(failure);
    result.notes.push_back("The search could not go on: " + result.failure);
  }
  confirm_winner(job, result);
  complete_shipment(job, result);
  if (result.ended_early.empty() && !may_win(job, result.candidates[result.winner].runtime)) {
    const auto& asked = job.options.runtimes;
    result.notes.push_back(strf("No candidate on {} passed the gate.",
                                asked.empty() ? "the GPU" : join(asked, " or ")));
  }
  if (job.framework) note_what_is_saved(result);
  conclude(job, result);
  for (Candidate& row : std::span(result.candidates).subspan(1))
    row.lossless &= !result.inexact_export;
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
