#include "burnish/search/shipping.h"

#include <algorithm>
#include <set>

#include "burnish/backends/backends.h"
#include "burnish/search/finalists.h"
#include "burnish/search/pace.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// It must be this much faster than the lossless model to be worth its file.
constexpr double kLeastAlternateLead = 1.15;
constexpr size_t kMostSteered = 2;

Shipped shipped_as(const Result& result, Id id) {
  Shipped shipped{id, result.inputs};
  for (ValueInfo& input : shipped.accepts) {
    const Shapes& fixed = result.candidates[id].settings.fixed_shapes;
    if (fixed.contains(input.name)) input.shape = fixed_dims(fixed.at(input.name));
  }
  return shipped;
}

bool may_be_last(const Job& job, const Candidate& row) {
  const RuntimeTraits traits = job.traits(row.runtime);
  return row.lossless && row.settings.fixed_shapes.empty() && row.verified_sizes.empty() &&
         traits.stock && !traits.on_gpu;
}

bool may_serve_other_shapes(const Candidate& row) {
  const bool stands = row.outcome == Outcome::lost || row.outcome == Outcome::untested;
  return stands && !row.files.empty() && row.settings.fixed_shapes.empty();
}

// From the fastest to the slowest.
std::vector<Id> hopefuls_on(Arena& arena, const std::string& runtime) {
  const auto& rows = arena.result().candidates;
  const double budget = arena.course().gate->rules().budget;
  double lossless = arena.speed(arena.result().shipped.back().candidate);
  std::vector<Id> ids;
  for (Id id = 0; id < rows.size(); ++id) {
    const Candidate& row = rows[id];
    if (row.runtime != runtime || !may_serve_other_shapes(row)) continue;
    if (row.lossless) lossless = std::max(lossless, arena.speed(id));
    const bool doubtful = row.evidence && row.evidence->budget_needed > budget;
    if (!row.lossless && !doubtful && row.integer_share != 0.0) ids.push_back(id);
  }
  std::erase_if(ids, [&](Id id) { return arena.speed(id) < kLeastAlternateLead * lossless; });
  std::ranges::stable_sort(ids, std::greater(), [&](Id id) { return arena.speed(id); });
  ids.resize(std::min(ids.size(), kMostSteered));
  return ids;
}

void gate_best_on(Arena& arena, const std::string& runtime, double least_margin) {
  for (const Id id : hopefuls_on(arena, runtime)) {
    if (arena.row(id).verified || spare_seconds(arena, id) < final_seconds(arena, id)) return;
    const Candidate before = arena.row(id);
    arena.retire(id, Outcome::untested, "");
    const auto contender = steer(arena, {id});
    const bool is_tried = contender && contender->margin >= least_margin;
    if (is_tried) verify(arena, id);
    if (arena.in_running(id)) arena.retire(id, before.outcome, before.reason);
    if (is_tried) return;
  }
}

// The verified one that is best at the goal, if it beats the last variant.
template <typename Test>
std::optional<Id> best_verified(const Result& result, const Test& suits) {
  std::optional<Id> best;
  double to_beat = merit(result, result.candidates[result.shipped.back().candidate]);
  for (Id id = 0; id < result.candidates.size(); ++id) {
    const Candidate& row = result.candidates[id];
    if (!row.verified || !may_serve_other_shapes(row) || !suits(row)) continue;
    if (merit(result, row) <= to_beat) continue;
    best = id;
    to_beat = merit(result, row);
  }
  return best;
}

void ship_before_last(const Job& job, Result& result, Id id, const std::string& reason) {
  if (std::ranges::count(result.shipped, id, &Shipped::candidate) > 0) return;
  Candidate& row = result.candidates[id];
  row.outcome = Outcome::lost;
  row.reason = reason;
  if (may_be_last(job, row)) {
    result.shipped.back() = shipped_as(result, id);
  } else {
    result.shipped.insert(result.shipped.end() - 1, shipped_as(result, id));
  }
}

}  // namespace

void ship_first(const Job& job, Result& result, Id id) {
  const Candidate& row = result.candidates[id];
  if (row.files.empty()) return;
  std::vector<Shipped> shipped = {shipped_as(result, id)};
  if (!may_be_last(job, row)) shipped.push_back(result.shipped.at(result.shipped.size() - 1));
  result.shipped = std::move(shipped);
}

void gate_dynamic_twin(Arena& arena) {
  Result& result = arena.result();
  const Id first = result.shipped.front().candidate;
  const Candidate winner = arena.row(first);
  if (winner.settings.fixed_shapes.empty()) return;
  if (arena.job().watch.remaining() < 1.5 * final_seconds(arena, first))
    return note_lack_of_time(arena,
                             "gate the winner for other shapes, which a slower variant serves");
  Settings settings = winner.settings;
  settings.fixed_shapes.clear();
  const auto found = std::ranges::find_if(result.candidates, [&](const Candidate& row) {
    return row.files == winner.files && row.runtime == winner.runtime && row.settings == settings;
  });
  Id twin = static_cast<Id>(found - result.candidates.begin());
  if (found == result.candidates.end()) {
    twin = arena.add_twin(first, settings);
    arena.time_roughly(twin);
  }
  if (!may_serve_other_shapes(arena.row(twin)) || arena.row(twin).verified) return;
  if (arena.speed(twin) > arena.speed(result.shipped.back().candidate)) verify(arena, twin);
}

void gate_stock_twin(Arena& arena) {
  Result& result = arena.result();
  const Candidate first = arena.row(result.shipped.front().candidate);
  if (!first.lossless || arena.job().traits(first.runtime).stock ||
      first.files == arena.row(result.shipped.back().candidate).files) {
    return;
  }
  const auto found = std::ranges::find_if(result.candidates, [&](const Candidate& row) {
    return row.files == first.files && may_serve_other_shapes(row) &&
           may_be_last(arena.job(), row) && row.runtime == stock_runtime_of(first.runtime);
  });
  const auto twin = static_cast<Id>(found - result.candidates.begin());
  if (found == result.candidates.end() ||
      arena.job().watch.remaining() < 1.5 * final_seconds(arena, twin))
    return;
  if (kRoughness * arena.speed(twin) < arena.speed(result.shipped.back().candidate)) return;
  if ((found->verified || verify(arena, twin)) && may_be_last(arena.job(), arena.row(twin)))
    ship_before_last(arena.job(), result, twin, "slower; serves where the engine cannot");
}

void gate_alternates(Arena& arena, double least_margin) {
  const Result& result = arena.result();
  if (!result.goal.by_call() || result.candidates[result.winner].lossless) return;
  for (const auto& runtime : arena.runtimes()) {
    if (arena.held_out().is_open() && runtime->name() != result.candidates[result.winner].runtime)
      gate_best_on(arena, runtime->name(), least_margin);
  }
}

void complete_shipment(const Job& job, Result& result) {
  if (result.shipped.empty()) return;
  const Candidate first = result.candidates[result.shipped.front().candidate];
  std::set<std::string> runtimes;
  for (const Candidate& row : result.candidates) {
    if (row.verified && !row.lossless && !first.lossless && result.goal.by_call())
      runtimes.insert(row.runtime);
  }
  if (!first.settings.fixed_shapes.empty()) {
    const auto twin =
        best_verified(result, [&](auto& row) { return row.runtime == first.runtime; });
    if (twin) ship_before_last(job, result, *twin, "slower; serves the other shapes");
  }
  runtimes.erase(first.runtime);
  for (const std::string& runtime : runtimes) {
    const auto best =
        best_verified(result, [&](auto& row) { return row.runtime == runtime && !row.lossless; });
    if (best) ship_before_last(job, result, *best, "slower; kept as the best on its runtime");
  }
  for (const Shipped& shipped : result.shipped) {
    Candidate& row = result.candidates[shipped.candidate];
    if (!row.verified_sizes.empty()) row.settings.shape_ranges = row.verified_sizes;
  }
}

}  // namespace burnish
