#include "burnish/search/single_change.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/search/bases.h"
#include "burnish/search/policy/policy.h"
#include "burnish/search/trial/appraisal.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

std::vector<Ingredient> ingredients_for(const Change& change, const Base& base, Runtime& runtime) {
  const Target target = target_of(runtime, change.ratio);
  for (const std::string& kind : std::span(change.kinds).first(change.kinds.size() - 1)) {
    try {
      return of_kind(kind, base, target);
    } catch (const Unsupported&) {
      continue;
    }
  }
  return of_kind(change.kinds.back(), base, target);
}

// The fastest of its forms. With a budget, the fastest that is safe, or else the safest.
Version best_form(Trials& trials, std::vector<Version> forms) {
  if (forms.size() == 1) return forms.front();
  std::vector<Id> ids;
  for (const Version& form : forms) ids.push_back(form.id);
  trials.time_roughly(ids);
  std::vector<std::pair<double, double>> ranks;
  const double safe = Policy().safe_margin;
  for (const Id id : ids) {
    const auto appraisal = trials.job().options.max_drop ? appraise(trials, id) : std::nullopt;
    const double margin = appraisal ? std::min(appraisal->margin, safe) : safe;
    ranks.emplace_back(trials.in_running(id) ? margin : -INFINITY, trials.speed(id));
  }
  Version best = *(forms.begin() + (std::ranges::max_element(ranks) - ranks.begin()));
  for (const Id id : ids) {
    if (id == best.id || !trials.in_running(id)) continue;
    trials.retire(id, Outcome::lost,
                  trials.speed(id) < trials.speed(best.id) ? "slower" : "less safe");
  }
  // The result has it right behind the unchanged model.
  trials.exchange(std::exchange(best.id, ids.front()), ids.front());
  return best;
}

void measure_change(Trials& trials, Id unchanged, const Version& changed) {
  const Id id = changed.id;
  if (trials.in_running(id)) trials.beats(id, unchanged);
  inspect_kernels(trials, changed);
  if (trials.row(id).integer_share == 0.0) {
    trials.note(strf("{} runs it in float.", trials.row(id).runtime));
    trials.retire(id, Outcome::untested, "");
  }
  if (trials.in_running(id) && trials.job().options.max_drop) {
    gate_candidate(trials, id);
    trials.row(id).settings.shape_ranges = trials.row(id).verified_sizes;
  } else if (trials.in_running(id)) {
    trials.held_out().measure(trials, id);
  }
}

}  // namespace

Applied apply_change(const Job& job, const Change& change) {
  Applied applied{result_for(job)};
  Result& result = applied.result;
  Testbed testbed = make_testbed(job, Split::calibrate_and_hold_out, result);
  Trials trials(job, testbed, result);
  const auto original = original_base(trials);
  if (!original) {
    throw Unsupported(
        strf("the model has no ONNX version that gives its answers: {}", result.export_failure));
  }
  Base base = cleaned_base(trials, *original, change.ratio == 0);
  const std::string& runtime = job.options.runtimes.at(0);
  const Id unchanged = build_version(trials, {base}, runtime, testbed.settings).id;
  if (!trials.judge(unchanged, testbed.quick, "")) {
    throw Unsupported(strf("{} is wrong before any change: {}\nTry another runtime.",
                           title_of(trials.row(unchanged)), trials.row(unchanged).reason));
  }

  // The changed model's name tells the change alone.
  base.name.clear();
  std::vector<Version> forms;
  for (const Ingredient& own : ingredients_for(change, base, trials.runtime(runtime))) {
    require_all_classes(trials, *own.technique);
    forms.push_back(build_version(trials, {base, {own}}, runtime, testbed.settings));
  }
  const Version changed = best_form(trials, std::move(forms));
  measure_change(trials, unchanged, changed);

  if (trials.in_running(unchanged)) trials.retire(unchanged, Outcome::lost, "without the change");
  for (Id id = 0; id < unchanged; ++id) {
    if (trials.in_running(id)) trials.retire(id, Outcome::lost, "the reference");
  }
  const Candidate row = trials.row(changed.id);
  if (!trials.in_running(changed.id)) applied.failures.push_back(row.reason);
  result.winner = changed.id;
  result.shipped.clear();
  conclude(job, result);
  if (!applied.failures.empty()) {
    trials.row(changed.id).outcome = row.outcome;
    trials.row(changed.id).reason = row.reason;
  }
  return applied;
}

}  // namespace burnish
