#include "burnish/search/selection.h"

#include <algorithm>

#include "burnish/base/format.h"

namespace burnish {
namespace {

// Beyond this ratio, a short race has already settled which of two is faster.
constexpr double kClearLead = 1.2;

bool clearly_slower(Arena& arena, Id id, Id other) {
  const auto& speedup = arena.row(id).speedup;
  return speedup && speedup->value * kClearLead < arena.speed(other) &&
         speedup->high < arena.speed(other);
}

bool may_win(Arena& arena, Id id) {
  return std::ranges::any_of(arena.runtimes(), [&](const auto& runtime) {
    return runtime->name() == arena.row(id).runtime;
  });
}

void lose_to(Arena& arena, Id id, Id other) {
  if (!arena.in_running(id)) return;
  const auto& speedup = arena.row(id).speedup;
  const bool tie = speedup && speedup->high >= arena.speed(other);
  arena.retire(id, Outcome::lost, tie ? "no faster than a more faithful row" : "slower");
}

Id try_settings(Arena& arena, Id id, const Settings& settings) {
  const Id twin = arena.add_twin(id, settings);
  if (arena.judge(twin, arena.course().quick, "") && !arena.row(twin).lossless) {
    // A handful of samples would give a drop that means nothing.
    arena.row(twin).evidence = arena.row(id).evidence;
  }
  arena.time_roughly(twin);
  return fastest(arena, {id, twin}).value_or(id);
}

Shipped shipped_as(Arena& arena, Id id) {
  Shipped shipped{id, arena.result().inputs};
  for (ValueInfo& input : shipped.accepts) {
    const Shapes& fixed = arena.row(id).settings.fixed_shapes;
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
    if (best && *best != kBaseline && arena.in_running(*best)) {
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
  Settings settings = arena.row(id).settings;
  settings.fixed_shapes = arena.result().typical_shapes;
  return try_settings(arena, id, settings);
}

Id tune_threads(Arena& arena, Id id) {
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
  if (!may_win(arena, winner)) {
    arena.beats(id, winner);
    arena.row(winner).reason = "not among the runtimes asked for";
    return arena.in_running(id);
  }
  if (!clearly_slower(arena, id, winner) && arena.beats(id, winner)) return true;
  lose_to(arena, id, winner);
  return false;
}

bool crown(Arena& arena, Id id) {
  if (!arena.judge(id, arena.course().held_out, "Gating")) return false;
  Result& result = arena.result();
  result.winner = id;
  // The last one is lossless and takes every shape.
  const Shipped fallback = result.shipped.back();
  result.shipped = {shipped_as(arena, id)};
  if (!arena.row(id).lossless || !arena.row(id).settings.fixed_shapes.empty()) {
    result.shipped.push_back(fallback);
  }
  return true;
}

void confirm_winner(Arena& arena) {
  Result& result = arena.result();
  const auto speedup = arena.row(result.winner).speedup;
  if (result.winner == kBaseline || !may_win(arena, kBaseline) || (speedup && is_gain(*speedup)))
    return;
  lose_to(arena, result.winner, kBaseline);
  result.winner = kBaseline;
  result.shipped = {shipped_as(arena, kBaseline)};
}

void ship_dynamic_twin(Arena& arena) {
  Result& result = arena.result();
  const Candidate winner = arena.row(result.winner);
  if (winner.settings.fixed_shapes.empty()) return;
  const auto found = std::ranges::find_if(result.candidates, [&](const Candidate& row) {
    return row.files == winner.files && row.runtime == winner.runtime &&
           row.settings.precision == winner.settings.precision && row.settings.fixed_shapes.empty();
  });
  Id twin = static_cast<Id>(found - result.candidates.begin());
  if (found == result.candidates.end()) {
    Settings settings = winner.settings;
    settings.fixed_shapes.clear();
    twin = arena.add_twin(result.winner, settings);
    arena.time_roughly(twin);
  }
  const Id fallback = result.shipped.back().candidate;
  if (twin == fallback || arena.speed(twin) <= arena.speed(fallback)) return;
  if (!arena.judge(twin, arena.course().held_out, "Gating")) return;
  arena.retire(twin, Outcome::lost, "slower; serves the other shapes");
  if (winner.lossless) result.shipped.pop_back();
  result.shipped.insert(result.shipped.begin() + 1, shipped_as(arena, twin));
}

}  // namespace burnish
