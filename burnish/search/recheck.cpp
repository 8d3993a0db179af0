#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/search/framework/generation.h"
#include "burnish/search/search.h"
#include "burnish/search/trial/trials.h"

namespace burnish {
namespace {

void require_enough_samples(const Testbed& testbed, const Result& result) {
  const GateRules& rules = testbed.gate->rules();
  if (rules.budget == 0) return;
  const size_t needed = samples_needed(rules.metric, rules.budget);
  const size_t items = testbed.reference->data().gathered(result.held_out, kItem).size();
  if (items >= needed) return;
  throw InputError(
      strf("{} cannot show that a drop is within {}.\nGive at least {}; twice as many "
           "leave room for a real drop.",
           counted(items, items < rules.held_out ? "question" : "sample"), percent(rules.budget),
           needed));
}

// One that is limited to a range of sizes is judged on the samples within it.
bool takes_the_samples(Trials& trials, Id id) {
  const Settings& settings = trials.row(id).settings;
  const double share = trials.held_out().share_taken(settings, trials.job().data);
  return settings.fixed_shapes.empty() ? share > 0 : share == 1;
}

Recheck recheck_samples(const Job& job, const std::vector<Candidate>& candidates,
                        std::optional<double> min_speedup) {
  Recheck check{result_for(job)};
  Result& result = check.result;
  result.candidates.front().name = "lossless model";
  Testbed testbed = make_testbed(job, Split::hold_out_all, result);
  if (!std::ranges::all_of(candidates, &Candidate::lossless))
    require_enough_samples(testbed, result);
  Trials trials(job, testbed, result);
  const auto on_gpu = [&](const Candidate& row) { return job.traits(row.runtime).on_gpu; };
  if (std::ranges::any_of(candidates, on_gpu)) allow_engine_builds(job);

  std::optional<Id> served;  // the variant that the package would run on these samples
  for (const Candidate& candidate : candidates) {
    const Id id = trials.add(candidate);
    if (!takes_the_samples(trials, id)) {
      trials.row(id).reason = "its shapes are not those of the samples";
      continue;
    }
    if (!served) served = id;
    if (trials.held_out().submit(trials, id)) trials.beats(id, kBaseline);
    if (!trials.in_running(id)) {
      check.failures.push_back(strf("{}: {}", title_of(candidate), trials.row(id).reason));
    } else if (id == served) {
      result.winner = id;
    } else {
      trials.retire(id, Outcome::lost, "a fallback");
    }
  }
  if (!served && !candidates.empty()) {
    throw InputError(
        "the winner takes only the shapes that it was timed on, and some samples have "
        "others.\nVerify with samples like those that the package was made from.");
  }
  if (min_speedup && check.failures.empty() && trials.speed(result.winner) < *min_speedup) {
    check.failures.push_back(strf("the speed-up is {:.2f}x, below the {:g}x asked for",
                                  trials.speed(result.winner), *min_speedup));
  }
  if (result.max_latency && check.failures.empty() && !trials.within_limit(result.winner)) {
    check.failures.push_back(
        strf("one call in 10 takes {:.3g} ms or more, over the limit of {:g} ms",
             1e3 * trials.row(result.winner).p90_seconds.value_or(NAN), 1e3 * *result.max_latency));
  }
  trials.retire(kBaseline, Outcome::lost, "the reference");
  const Outcome reference = result.candidates.front().outcome;
  conclude(job, result);
  result.candidates.front().outcome = reference;
  return check;
}

}  // namespace

Recheck recheck(const Job& job, const std::vector<Candidate>& candidates,
                std::optional<double> min_speedup) {
  Recheck check;
  with_scored_samples(job, check.result, [&](const Job& own) {
    check = recheck_samples(own, candidates, min_speedup);
  });
  return check;
}

}  // namespace burnish
