#include "burnish/search/variants.h"

#include <algorithm>
#include <set>

#include "burnish/backends/backends.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// It must be this much faster than the lossless model to be worth its file.
constexpr double kLeastAlternateLead = 1.15;
// To hold the weights once, the last variant may be this much slower than it could be.
constexpr double kSameFileLoss = 1.1;
// A twin is gated if this many times its estimate is left.
constexpr double kTwinRoom = 1.5;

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

// Whether it can serve on the GPU the shapes that the first one's compiler was not given.
bool backs_compiled(const Job& job, const Candidate& first, const Candidate& row) {
  const RuntimeTraits traits = job.traits(row.runtime);
  return job.traits(first.runtime).compiles_for_ranges && row.lossless && traits.on_gpu &&
         !traits.compiles_for_ranges;
}

// The candidate with the files of `id` in that runtime with those settings. It is added if need be.
std::optional<Id> twin_of(Trials& trials, Id id, const std::string& runtime,
                          const Settings& settings) {
  const auto& rows = trials.result().candidates;
  const auto found = std::ranges::find_if(rows, [&](const Candidate& row) {
    return row.files == rows[id].files && row.runtime == runtime && row.settings == settings;
  });
  Id twin = static_cast<Id>(found - rows.begin());
  if (found == rows.end()) {
    twin = trials.add_twin(id, settings);
    trials.row(twin).runtime = runtime;
    trials.time_roughly({twin});
  }
  return may_serve_other_shapes(trials.row(twin)) ? std::optional(twin) : std::nullopt;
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

double side_bar(Trials& trials, const Candidate& like) {
  const Job& job = trials.job();
  const Result& result = trials.result();
  const Candidate& winner = result.candidates[result.winner];
  if (winner.files.empty() || job.generation() || !like.settings.fixed_shapes.empty()) return 0;
  const auto has_place = [&](const Candidate& row) {
    if (backs_compiled(job, winner, row)) return true;
    if (winner.lossless || !result.goal.by_call()) return false;
    return row.lossless ? may_be_last(job, row) : row.runtime != winner.runtime;
  };
  if (!has_place(like)) return 0;
  double best = trials.speed(result.shipped.back().candidate);
  for (const Candidate& row : result.candidates) {
    const bool is_rival = like.lossless
                              ? row.lossless && row.verified && has_place(row)
                              : row.runtime == like.runtime && (row.lossless || row.verified);
    if (is_rival && may_serve_other_shapes(row)) best = std::max(best, merit(result, row));
  }
  return kLeastAlternateLead * best;
}

void gate_twins(Trials& trials) {
  Result& result = trials.result();
  const Id id = result.shipped.front().candidate;
  const Id last = result.shipped.back().candidate;
  const Candidate first = trials.row(id);
  const auto has_time = [&](Id like) {
    return trials.job().watch.remaining() >
           kTwinRoom * trials.schedule().gate(trials.call_seconds(like));
  };
  Settings settings = first.settings;
  settings.fixed_shapes.clear();
  if (settings != first.settings && !has_time(id)) {
    trials.lacks_time_to("check the winner for other shapes, which a slower variant serves");
  } else if (settings != first.settings) {
    const auto twin = twin_of(trials, id, first.runtime, settings);
    if (twin && !trials.row(*twin).verified && trials.speed(*twin) > trials.speed(last))
      gate_candidate(trials, *twin);
  }

  const std::string stock = stock_runtime_of(first.runtime);
  if (!first.lossless || stock == first.runtime || first.files == trials.row(last).files ||
      !may_win(trials.job(), stock) || !has_time(last))
    return;
  const auto twin = twin_of(trials, id, stock, trials.testbed().settings);
  if (!twin || kSameFileLoss * trials.speed(*twin) < trials.speed(last)) return;
  if ((trials.row(*twin).verified || gate_candidate(trials, *twin)) &&
      may_be_last(trials.job(), trials.row(*twin)))
    ship_before_last(trials.job(), result, *twin, "slower; serves where the engine cannot");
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
  const auto on_gpu =
      best_verified(result, [&](auto& row) { return backs_compiled(job, first, row); });
  if (on_gpu) ship_before_last(job, result, *on_gpu, "slower; serves the other shapes");
  const auto last = best_verified(result, [&](auto& row) { return may_be_last(job, row); });
  if (last && !first.lossless && result.goal.by_call())
    ship_before_last(job, result, *last, "slower; serves the other shapes");
  for (const Shipped& shipped : result.shipped) {
    Candidate& row = result.candidates[shipped.candidate];
    if (!row.verified_sizes.empty()) row.settings.shape_ranges = row.verified_sizes;
  }
}

}  // namespace burnish
