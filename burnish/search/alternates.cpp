#include "burnish/search/alternates.h"

#include <algorithm>

#include "burnish/search/finalists.h"
#include "burnish/search/pace.h"

namespace burnish {
namespace {

// It must be this much faster than the lossless model to be worth its file.
constexpr double kLeastAlternateLead = 1.15;
constexpr size_t kMostSteered = 2;

// From the fastest to the slowest.
std::vector<Id> hopefuls_on(Arena& arena, const std::string& runtime) {
  const auto& rows = arena.result().candidates;
  const double budget = arena.course().gate->rules().budget;
  double lossless = arena.speed(arena.result().shipped.back().candidate);
  std::vector<Id> ids;
  for (Id id = 0; id < rows.size(); ++id) {
    const Candidate& row = rows[id];
    if (row.runtime != runtime || row.files.empty() || !row.settings.fixed_shapes.empty()) continue;
    if (row.outcome != Outcome::lost && row.outcome != Outcome::untested) continue;
    if (row.lossless) lossless = std::max(lossless, arena.speed(id));
    const bool doubtful = row.evidence && row.evidence->budget_needed > budget;
    if (!row.lossless && !doubtful && row.integer_share != 0.0) ids.push_back(id);
  }
  std::erase_if(ids, [&](Id id) { return arena.speed(id) < kLeastAlternateLead * lossless; });
  std::ranges::stable_sort(ids, std::greater(), [&](Id id) { return arena.speed(id); });
  ids.resize(std::min(ids.size(), kMostSteered));
  return ids;
}

void ship_best_on(Arena& arena, const std::string& runtime) {
  Result& result = arena.result();
  for (const Id id : hopefuls_on(arena, runtime)) {
    if (spare_seconds(arena, id) < final_seconds(arena, id)) return;
    if (!arena.row(id).verified) {
      arena.retire(id, Outcome::untested, "slower");
      const auto contender = steer(arena, {id});
      if (!contender || contender->margin < 0) continue;
      if (!arena.judge(id, arena.course().held_out, "Gating")) return;
    }
    arena.retire(id, Outcome::lost, "slower; kept as the best on its runtime");
    result.shipped.insert(result.shipped.end() - 1, Shipped{id, result.inputs});
    return;
  }
}

}  // namespace

void ship_alternates(Arena& arena) {
  const Result& result = arena.result();
  if (result.goal != "latency" || result.candidates[result.winner].lossless) return;
  for (const auto& runtime : arena.runtimes()) {
    if (runtime->name() != result.candidates[result.winner].runtime)
      ship_best_on(arena, runtime->name());
  }
}

}  // namespace burnish
