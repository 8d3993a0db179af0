#include "burnish/search/selection.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/pace.h"
#include "burnish/search/throughput.h"

namespace burnish {
namespace {

// Beyond this ratio, a short race has already settled which of two is faster.
constexpr double kClearLead = 1.2;
// Another load seldom gains more than this.
constexpr double kLoadGain = 2;
constexpr const char* kNotAskedFor = "not among the runtimes asked for";

bool clearly_slower(Arena& arena, Id id, Id other) {
  if (arena.result().goal == "size") return arena.speed(id) * kLeastSaving < arena.speed(other);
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
  const bool by_size = arena.result().goal == "size";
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
  if (arena.result().goal != "throughput" || arena.row(id).verified) return;
  const bool hopeless = kLoadGain * arena.speed(id) < arena.speed(winner);
  if (hopeless && may_win(arena.job(), arena.row(winner).runtime) && arena.within_limit(winner))
    return;
  if (const Id best = tune_load(arena, id); best != id) arena.exchange(id, best);
}

Shipped shipped_as(const Result& result, Id id) {
  Shipped shipped{id, result.inputs};
  for (ValueInfo& input : shipped.accepts) {
    const Shapes& fixed = result.candidates[id].settings.fixed_shapes;
    if (fixed.contains(input.name)) input.shape = fixed_dims(fixed.at(input.name));
  }
  return shipped;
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
  if (arena.result().goal == "size") return id;
  Settings settings = arena.row(id).settings;
  settings.fixed_shapes = arena.job().data.shapes(arena.timed_calls(id).front());
  const Exam& exam = arena.course().held_out;
  if (restricted_to(exam, settings, arena.job().data).verified != exam.verified) return id;
  return try_settings(arena, id, settings);
}

Id tune_threads(Arena& arena, Id id) {
  const std::string& goal = arena.result().goal;
  if (goal == "throughput" && !arena.row(id).verified) return tune_load(arena, id);
  if (goal != "latency") return id;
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

bool crown(Arena& arena, Id id) {
  if (!arena.judge(id, arena.course().held_out, "Gating")) return false;
  Result& result = arena.result();
  result.winner = id;
  const Candidate& winner = arena.row(id);
  if (winner.files.empty()) return true;
  std::vector<Shipped> shipped = {shipped_as(result, id)};
  // The last one is lossless, takes every shape and needs no GPU.
  if (!winner.lossless || !winner.settings.fixed_shapes.empty() || runs_on_gpu(winner.runtime)) {
    shipped.push_back(result.shipped.back());
  }
  result.shipped = std::move(shipped);
  return true;
}

void confirm_winner(const Job& job, Result& result) {
  Candidate& winner = result.candidates[result.winner];
  if (result.winner == kBaseline || !may_win(job, result.candidates[kBaseline].runtime)) return;
  const bool fits = meets_limit(result, winner);
  const bool baseline_fits = meets_limit(result, result.candidates[kBaseline]);
  const bool faster = winner.speedup && is_gain(*winner.speedup);
  const bool better = result.goal == "size" || (fits == baseline_fits ? faster : fits);
  if (may_win(job, winner.runtime) && better) return;
  winner.outcome = Outcome::lost;
  winner.reason = may_win(job, winner.runtime) ? why_it_lost(winner, 1) : kNotAskedFor;
  result.winner = kBaseline;
  if (!job.framework) result.shipped = {shipped_as(result, kBaseline)};
}

void ship_dynamic_twin(Arena& arena) {
  Result& result = arena.result();
  const Id first = result.shipped.front().candidate;
  const Candidate winner = arena.row(first);
  if (winner.settings.fixed_shapes.empty()) return;
  const auto found = std::ranges::find_if(result.candidates, [&](const Candidate& row) {
    return row.files == winner.files && row.runtime == winner.runtime &&
           row.settings.precision == winner.settings.precision &&
           row.settings.fixed_shapes.empty() && row.settings.streams == winner.settings.streams &&
           row.settings.batch == winner.settings.batch;
  });
  if (arena.job().watch.remaining() < 1.5 * final_seconds(arena, first)) {
    return note_lack_of_time(arena,
                             "gate the winner for other shapes, which the lossless model serves");
  }
  Id twin = static_cast<Id>(found - result.candidates.begin());
  if (found == result.candidates.end()) {
    Settings settings = winner.settings;
    settings.fixed_shapes.clear();
    twin = arena.add_twin(first, settings);
    arena.time_roughly(twin);
  }
  const Id fallback = result.shipped.back().candidate;
  if (twin == fallback || arena.speed(twin) <= arena.speed(fallback)) return;
  if (!arena.judge(twin, arena.course().held_out, "Gating")) return;
  arena.retire(twin, Outcome::lost, "slower; serves the other shapes");
  if (winner.lossless) result.shipped.pop_back();
  result.shipped.insert(result.shipped.begin() + 1, shipped_as(result, twin));
}

}  // namespace burnish
