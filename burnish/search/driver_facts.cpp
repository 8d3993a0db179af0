// What the driver tells the policy.

#include <algorithm>
#include <cmath>

#include "burnish/search/driver.h"
#include "burnish/search/variants.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// Two processes that run one model differ by about this much. Another load may change far more.
constexpr double kLeastNoise = 0.02;
constexpr double kLoadNoise = 0.2;
constexpr double kNoisesToEnd = 3;
constexpr double kUsualNarrowFloatGain = 1.5;
constexpr double kUsualGpuGain = 4;

}  // namespace

Kind Driver::kind_of(const Recipe& recipe, const Candidate& like) const {
  const bool by_size = trials_.result().goal.by_size;
  const RuntimeTraits traits = trials_.job().traits(like.runtime);
  double gain = by_size ? 1 : recipe.base.usual_gain * (traits.on_gpu ? kUsualGpuGain : 1);
  if (const Ingredient* arithmetic = recipe.find(Stage::arithmetic)) {
    gain *= arithmetic->tuner().usual_gain() * (by_size ? 1 : traits.usual_int8_lead);
  } else if (like.settings.precision != "f32" && !by_size) {
    gain *= kUsualNarrowFloatGain;
  }
  return {like.runtime, like.lossless, gain, side_bar(trials_, like)};
}

void Driver::add_proposals(const Entry& entry, std::vector<Proposal>& proposals) const {
  const Id id = entry.version.id;
  const Recipe& recipe = entry.version.recipe;
  const Candidate& row = trials_.row(id);
  const bool is_winner = id == trials_.result().winner;
  if (!trials_.in_running(id) || row.files.empty() || !may_win(trials_.job(), row.runtime) ||
      (row.verified && !is_winner) || recipe.find(Stage::structure) || recipe.base.graphs.empty() ||
      trials_.job().on_gpu || trials_.job().generation())
    return;
  const auto propose = [&](Action action, size_t part = 0, double gain = 1, double seconds = 0) {
    if (!entry.done.contains({action, part}))
      proposals.push_back({{action, id, part}, {}, gain, seconds});
  };
  if (with_fixed_shapes(trials_, id)) propose(Action::fix_shapes);
  if (with_half_the_threads(trials_, id)) propose(Action::halve_threads);
  for (size_t i = 0; i < entry.layouts.size(); ++i)
    propose(Action::change_layout, i, entry.layouts[i].tuner().usual_gain());
  if (is_winner && lossy_base_ && !looked_for_reductions_) propose(Action::find_reductions);

  const Ingredient* arithmetic = recipe.find(Stage::arithmetic);
  if (!arithmetic) return;
  if (const auto seconds = arithmetic->tuner().remedy_seconds()) {
    propose(Action::remedy, 0, 1, *seconds);
  } else if (const auto measuring = arithmetic->tuner().measure_seconds()) {
    propose(Action::spare_layers, 0, 1, *measuring);
  }
}

Facts Driver::facts() {
  const Job& job = trials_.job();
  const Result& result = trials_.result();
  const Id winner = result.winner;
  Facts facts{
      .elapsed = job.watch.elapsed(),
      .seconds_left = job.watch.remaining(),
      .schedule = trials_.schedule(),
      .gate_is_open = trials_.held_out().is_open(),
      .winner = winner,
      .winner_may_stay = may_win(job, trials_.row(winner).runtime) && trials_.within_limit(winner)};
  for (const auto& [id, entry] : entries_) {
    const Candidate& row = trials_.row(id);
    const bool stands = trials_.in_running(id) || row.outcome == Outcome::lost;
    if (id != winner && (!stands || !row.speedup || row.integer_share == 0.0) &&
        !(result.goal.by_size && trials_.in_running(id)))
      continue;
    const Estimate speedup = row.speedup.value_or(Estimate{1, 1, 1});
    double merit = speedup.value;
    // One disturbed round can stretch either end of a short race's interval.
    const double nearer_end = std::min(speedup.high / speedup.value, speedup.value / speedup.low);
    double noise = std::max(kLeastNoise, std::log(nearer_end) / kNoisesToEnd);
    if (result.goal.by_size) {
      merit = std::max(trials_.speed(id), 1e-3);
      noise = kLeastNoise;
    }
    if (result.goal.tunes_load && !row.verified) noise = kLoadNoise;
    facts.candidates.push_back(
        {.id = id,
         .kind = kind_of(entry.version.recipe, row),
         .merit = merit,
         .noise = noise,
         .call_seconds = trials_.call_seconds() / speedup.value,
         .threads = row.settings.threads,
         .verified = row.verified,
         .may_challenge = trials_.in_running(id) && !row.verified &&
                          !entry.done.contains({Action::challenge, 0}),
         .margin = entry.appraisal ? std::optional(entry.appraisal->margin) : std::nullopt,
         .structure_margin = entry.structure_margin});
    if (row.files.empty() || entry.done.contains({Action::keep_beside, 0}))
      facts.candidates.back().kind.side_bar = 0;
    add_proposals(entry, facts.proposals);
  }

  for (size_t i = 0; i < attempts_.size(); ++i) {
    const Attempt& attempt = attempts_[i];
    if (attempt.tried) continue;
    const Recipe& recipe = attempt.recipes.front();
    const Ingredient* arithmetic = recipe.find(Stage::arithmetic);
    const Candidate like{.runtime = attempt.runtime,
                         .settings = {.precision = attempt.precision},
                         .lossless = !arithmetic && attempt.precision == "f32"};
    const double further = static_cast<double>(attempt.recipes.size() - 1) *
                           (facts.schedule.build() + facts.schedule.screen(0));
    facts.proposals.push_back(
        {.step = {Action::attempt, i},
         .kind = kind_of(recipe, like),
         .seconds = further + (arithmetic ? arithmetic->tuner().setup_seconds() : 0)});
  }

  if (!reducer_ || std::ranges::count(facts.candidates, reducer_->leader(), &Timed::id) == 0)
    return facts;
  const Id leader = reducer_->leader();
  const std::vector<const Tuner*> tuners = reducer_->unmeasured();
  for (size_t i = 0; i < tuners.size(); ++i) {
    if (!tuners[i]) continue;
    facts.proposals.push_back({{Action::measure, leader, i},
                               {},
                               tuners[i]->usual_gain(),
                               tuners[i]->measure_seconds().value_or(0)});
  }
  for (size_t i = 0; i < policy_.aims.size(); ++i) {
    if (const auto gain = reducer_->gain_at(policy_.aims.at(i)))
      facts.proposals.push_back(
          {{Action::reduce, leader, i}, {}, *gain, reducer_->build_seconds()});
  }
  return facts;
}

}  // namespace burnish
