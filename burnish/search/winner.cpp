#include "burnish/search/winner.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/throughput.h"
#include "burnish/search/variants.h"

namespace burnish {
namespace {

// Beyond this ratio, a short race has already settled which of two is faster.
constexpr double kClearLead = 1.2;
// A twin that a short race shows to be this much slower gets no long one.
constexpr double kClearLoss = 1.02;
// Another load seldom gains more than this.
constexpr double kLoadGain = 2;
// A gate that has begun may run so far past the time limit, since stopping it would waste it all.
constexpr double kGraceShare = 0.05;
constexpr double kLeastGraceSeconds = 2.5;
constexpr double kMostGraceSeconds = 30;
constexpr std::string_view kSlower = "slower";
constexpr const char* kTie = "no faster, within timing noise";
constexpr const char* kNotAskedFor = "not among the runtimes asked for";

bool clearly_slower(Trials& trials, Id id, Id other) {
  if (trials.result().goal.by_size) return trials.speed(id) * kLeastSaving < trials.speed(other);
  const auto& speedup = trials.row(id).speedup;
  return speedup && speedup->value * kClearLead < trials.speed(other) &&
         speedup->high < trials.speed(other);
}

const char* why_it_lost(const Candidate& candidate, double to_speed) {
  const bool tie = candidate.speedup && candidate.speedup->high >= to_speed;
  return tie ? kTie : "slower";
}

void lose_to(Trials& trials, Id id, Id other) {
  if (!trials.in_running(id)) return;
  const bool by_size = trials.result().goal.by_size;
  trials.retire(id, Outcome::lost,
                by_size ? "slower" : why_it_lost(trials.row(id), trials.speed(other)));
}

// The row keeps its place, since the caller goes on to gate it.
void take_best_load(Trials& trials, Id id, Id winner) {
  if (!trials.result().goal.tunes_load || trials.row(id).verified) return;
  const bool hopeless = kLoadGain * trials.speed(id) < trials.speed(winner);
  if (hopeless && may_win(trials.job(), trials.row(winner).runtime) && trials.within_limit(winner))
    return;
  if (const Id best = tune_load(trials, id); best != id) trials.exchange(id, best);
}

bool gate_and_find_sizes(Trials& trials, Id id) {
  const auto judgement = trials.held_out().submit(trials, id);
  if (!judgement) return false;
  const Settings& settings = trials.row(id).settings;
  if (!settings.fixed_shapes.empty() || !settings.shape_ranges.empty()) return true;

  trials.row(id).verified = false;
  OtherSizes::Findings found;
  const bool was_checked = trials.attempt(id, [&] {
    trials.job().watch.each("Trying other sizes", 1, [&](size_t) {
      const size_t rows = std::max(
          trials.batch(id), static_cast<size_t>(std::ranges::max(trials.result().batches_checked)));
      found = trials.testbed().other_sizes->check(trials.session(id), trials.row(id).lossless,
                                                  *judgement, rows);
    });
  });
  if (found.fails) trials.close(id);
  if (!was_checked) return false;
  Candidate& row = trials.row(id);
  // A first export and a framework's runner have no variant behind them to take other sizes.
  const bool is_alone = row.files.empty() || trials.result().shipped.empty();
  if (is_alone && (!found.wrong.empty() || (found.fails && row.files.empty()))) {
    trials.retire(id, Outcome::rejected,
                  found.wrong.empty() ? "it fails at other sizes" : found.wrong);
    return false;
  }
  if (!is_alone && (!row.lossless || found.fails || !found.wrong.empty()))
    row.verified_sizes = found.sizes;
  row.verified = true;
  return true;
}

}  // namespace

std::optional<Settings> with_fixed_shapes(Trials& trials, Id id) {
  const Dataset& data = trials.job().data;
  Settings settings = trials.row(id).settings;
  const auto is_fixed = [](const ValueInfo& input) { return fixed_shape(input).has_value(); };
  if (std::ranges::all_of(trials.result().inputs, is_fixed) || data.shapes_vary() ||
      trials.result().goal.by_size || !trials.traits(id).gains_from_fixed_shapes ||
      !settings.fixed_shapes.empty())
    return std::nullopt;
  settings.fixed_shapes = data.shapes(trials.timed_calls(id).front());
  if (!trials.held_out().takes_verified_calls(settings, data)) return std::nullopt;
  return settings;
}

std::optional<Settings> with_half_the_threads(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  settings.threads /= 2;
  if (!trials.result().goal.by_call() || trials.job().options.threads || settings.threads == 0)
    return std::nullopt;
  return settings;
}

void keep_the_faster(Trials& trials, Id id, Id twin) {
  if (!trials.in_running(twin)) return;
  if (kClearLoss * trials.speed(twin) < trials.speed(id)) return lose_to(trials, twin, id);
  if (id == trials.result().winner) return;
  if (clearly_slower(trials, id, twin) || trials.beats(twin, id)) {
    if (trials.in_running(id)) trials.retire(id, Outcome::lost, "slower");
  } else {
    lose_to(trials, twin, id);
  }
}

bool challenges(Trials& trials, Id id) {
  const Id winner = trials.result().winner;
  if (!trials.in_running(id) || id == winner) return false;
  take_best_load(trials, id, winner);
  const bool fits = trials.in_running(id) && trials.within_limit(id);
  if (!trials.in_running(id)) return false;
  const bool allowed = may_win(trials.job(), trials.row(winner).runtime);
  if (!allowed || (fits && !trials.within_limit(winner))) {
    trials.beats(id, winner);
    trials.row(winner).reason = allowed ? kOverTheLimit : kNotAskedFor;
    return trials.in_running(id);
  }
  if (!fits && trials.within_limit(winner)) {
    trials.retire(id, Outcome::lost, kOverTheLimit);
    return false;
  }
  const bool wins_ties = trials.row(id).lossless && !trials.row(winner).lossless;
  if (!clearly_slower(trials, id, winner) &&
      (wins_ties ? !trials.beats(winner, id) : trials.beats(id, winner))) {
    if (wins_ties) trials.row(winner).reason = kTie;
    return trials.in_running(id);
  }
  lose_to(trials, id, winner);
  return false;
}

bool gate_candidate(Trials& trials, Id id) {
  Watch& watch = trials.job().watch;
  watch.check();
  const double grace =
      std::clamp(kGraceShare * trials.job().time_limit, kLeastGraceSeconds, kMostGraceSeconds);
  watch.postpone_limit(grace);
  const bool passed = gate_and_find_sizes(trials, id);
  watch.postpone_limit(-grace);
  return passed;
}

bool make_winner(Trials& trials, Id id) {
  if (!gate_candidate(trials, id)) return false;
  trials.result().winner = id;
  trials.result().noisy = trials.is_noisy();
  ship_first(trials.job(), trials.result(), id);
  return true;
}

void explain_close_losses(Result& result) {
  const Candidate& winner = result.candidates[result.winner];
  if (result.goal.by_size || !winner.speedup) return;
  for (Candidate& row : result.candidates) {
    if (!row.reason.starts_with(kSlower) || !row.speedup ||
        row.speedup->value < winner.speedup->value)
      continue;
    const auto fell_later = [&](const Candidate& other) {
      return other.outcome != Outcome::lost && merit(result, other) >= merit(result, row);
    };
    const bool is_clear = row.speedup->low > winner.speedup->high;
    row.reason.replace(0, kSlower.size(),
                       is_clear && std::ranges::any_of(result.candidates, fell_later)
                           ? "left out for a faster version, which then did not pass"
                           : kTie);
  }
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
