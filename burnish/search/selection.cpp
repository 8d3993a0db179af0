#include "burnish/search/selection.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/pace.h"
#include "burnish/search/shipping.h"
#include "burnish/search/throughput.h"

namespace burnish {
namespace {

// Beyond this ratio, a short race has already settled which of two is faster.
constexpr double kClearLead = 1.2;
// Another load seldom gains more than this.
constexpr double kLoadGain = 2;
// A gate that has begun may run so far past the time limit, since stopping it would waste it all.
constexpr double kGraceShare = 0.05;
constexpr double kLeastGraceSeconds = 2.5;
constexpr double kMostGraceSeconds = 30;
constexpr const char* kNotAskedFor = "not among the runtimes asked for";

bool clearly_slower(Arena& arena, Id id, Id other) {
  if (arena.result().goal.by_size) return arena.speed(id) * kLeastSaving < arena.speed(other);
  const auto& speedup = arena.row(id).speedup;
  return speedup && speedup->value * kClearLead < arena.speed(other) &&
         speedup->high < arena.speed(other);
}

const char* why_it_lost(const Candidate& candidate, double to_speed) {
  const bool tie = candidate.speedup && candidate.speedup->high >= to_speed;
  return tie ? "no faster than a more faithful row" : "slower";
}

void lose_to(Arena& arena, Id id, Id other) {
  if (!arena.in_running(id)) return;
  const bool by_size = arena.result().goal.by_size;
  arena.retire(id, Outcome::lost,
               by_size ? "slower" : why_it_lost(arena.row(id), arena.speed(other)));
}

Id try_settings(Arena& arena, Id id, const Settings& settings) {
  if (!has_time_to_race(arena, id)) {
    note_lack_of_time(arena, "try fixed shapes or fewer threads for every leader");
    return id;
  }
  const Id twin = arena.add_twin(id, settings);
  if (arena.judge(twin, arena.course().quick, "") && !arena.row(twin).lossless) {
    // A handful of samples would give a drop that means nothing.
    arena.row(twin).evidence = arena.row(id).evidence;
  }
  arena.time_roughly(twin);
  if (is_costly(arena, id) && arena.speed(twin) < arena.speed(id)) lose_to(arena, twin, id);
  return fastest(arena, {id, twin}).value_or(id);
}

// The row keeps its place, since the caller goes on to gate it.
void take_best_load(Arena& arena, Id id, Id winner) {
  if (!arena.result().goal.tunes_load || arena.row(id).verified) return;
  const bool hopeless = kLoadGain * arena.speed(id) < arena.speed(winner);
  if (hopeless && may_win(arena.job(), arena.row(winner).runtime) && arena.within_limit(winner))
    return;
  if (const Id best = tune_load(arena, id); best != id) arena.exchange(id, best);
}

bool gate_and_find_sizes(Arena& arena, Id id) {
  const auto judgement = arena.held_out().submit(arena, id);
  if (!judgement) return false;
  const Settings& settings = arena.row(id).settings;
  if (!settings.fixed_shapes.empty() || !settings.shape_ranges.empty()) return true;

  arena.row(id).verified = false;
  OtherSizes::Findings found;
  const bool was_checked = arena.attempt(id, [&] {
    arena.job().watch.each("Trying other sizes", 1, [&](size_t) {
      const size_t rows = std::max(
          arena.batch(id), static_cast<size_t>(std::ranges::max(arena.result().batches_checked)));
      found = arena.course().other_sizes->check(arena.session(id), arena.row(id).lossless,
                                                *judgement, rows);
    });
  });
  if (found.fails) arena.close(id);
  if (!was_checked) return false;
  Candidate& row = arena.row(id);
  // A first export and a framework's runner have no variant behind them to take other sizes.
  const bool is_alone = row.files.empty() || arena.result().shipped.empty();
  if (is_alone && (!found.wrong.empty() || (found.fails && row.files.empty()))) {
    arena.retire(id, Outcome::rejected,
                 found.wrong.empty() ? "it fails at other sizes" : found.wrong);
    return false;
  }
  if (!is_alone && (!row.lossless || found.fails || !found.wrong.empty()))
    row.verified_sizes = found.sizes;
  row.verified = true;
  return true;
}

}  // namespace

std::optional<Id> fastest(Arena& arena, const std::vector<Id>& ids) {
  std::optional<Id> best;
  for (Id id : ids) {
    if (!arena.in_running(id)) continue;
    if (best && !clearly_slower(arena, *best, id) &&
        (clearly_slower(arena, id, *best) || !arena.beats(id, *best))) {
      lose_to(arena, id, *best);
      continue;
    }
    if (best && *best != arena.result().winner && arena.in_running(*best)) {
      arena.retire(*best, Outcome::lost, "slower");
    }
    best = id;
  }
  return best;
}

Id tune_shapes(Arena& arena, Id id) {
  const auto& inputs = arena.result().inputs;
  const bool dynamic = std::ranges::any_of(inputs, [](const auto& in) { return !fixed_shape(in); });
  if (!dynamic || arena.job().data.shapes_vary() || !arena.in_running(id)) return id;
  if (arena.result().goal.by_size || !arena.traits(id).gains_from_fixed_shapes) return id;
  Settings settings = arena.row(id).settings;
  settings.fixed_shapes = arena.job().data.shapes(arena.timed_calls(id).front());
  if (!arena.held_out().takes_verified_calls(settings, arena.job().data)) return id;
  return try_settings(arena, id, settings);
}

Id tune_threads(Arena& arena, Id id) {
  const Goal goal = arena.result().goal;
  if (goal.tunes_load && !arena.row(id).verified) return tune_load(arena, id);
  if (!goal.by_call()) return id;
  while (!arena.job().options.threads && arena.in_running(id)) {
    Settings settings = arena.row(id).settings;
    settings.threads /= 2;
    if (settings.threads == 0) break;
    const Id better = try_settings(arena, id, settings);
    if (better == id) break;
    id = better;
  }
  return id;
}

bool challenges(Arena& arena, Id id) {
  const Id winner = arena.result().winner;
  if (!arena.in_running(id) || id == winner) return false;
  take_best_load(arena, id, winner);
  const bool fits = arena.in_running(id) && arena.within_limit(id);
  if (!arena.in_running(id)) return false;
  const bool allowed = may_win(arena.job(), arena.row(winner).runtime);
  if (!allowed || (fits && !arena.within_limit(winner))) {
    arena.beats(id, winner);
    arena.row(winner).reason = allowed ? kOverTheLimit : kNotAskedFor;
    return arena.in_running(id);
  }
  if (!fits && arena.within_limit(winner)) {
    arena.retire(id, Outcome::lost, kOverTheLimit);
    return false;
  }
  if (!clearly_slower(arena, id, winner) && arena.beats(id, winner)) return true;
  lose_to(arena, id, winner);
  return false;
}

bool verify(Arena& arena, Id id) {
  Watch& watch = arena.job().watch;
  watch.check();
  const double grace = std::clamp(kGraceShare * arena.job().options.time_limit, kLeastGraceSeconds,
                                  kMostGraceSeconds);
  watch.postpone_limit(grace);
  const bool passed = gate_and_find_sizes(arena, id);
  watch.postpone_limit(-grace);
  return passed;
}

bool crown(Arena& arena, Id id) {
  if (!verify(arena, id)) return false;
  arena.result().winner = id;
  arena.result().noisy = arena.is_noisy();
  ship_first(arena.job(), arena.result(), id);
  return true;
}

void confirm_winner(const Job& job, Result& result) {
  Candidate& winner = result.candidates[result.winner];
  if (result.winner == kBaseline || !may_win(job, result.candidates[kBaseline].runtime)) return;
  const bool fits = meets_limit(result, winner);
  const bool baseline_fits = meets_limit(result, result.candidates[kBaseline]);
  const bool faster = winner.speedup && is_gain(*winner.speedup);
  const bool better = result.goal.by_size || (fits == baseline_fits ? faster : fits);
  if (may_win(job, winner.runtime) && better) return;
  winner.outcome = Outcome::lost;
  winner.reason = may_win(job, winner.runtime) ? why_it_lost(winner, 1) : kNotAskedFor;
  result.winner = kBaseline;
  ship_first(job, result, kBaseline);
}

}  // namespace burnish
