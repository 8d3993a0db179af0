#include "burnish/search/reducer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace burnish {
namespace {

// Multiples of the damage that the budget allows, for rows that show what another budget would buy.
constexpr std::array kBeyond = {3.0, 8.0};
// Versions are alike if their costs are closer than this ratio, or their margins than this.
constexpr double kLeastStep = 1.03;
constexpr double kLeastMarginStep = 0.4;
constexpr size_t kMostReducedVersions = 8;
// To build a version, as a share of the time that measuring its techniques took.
constexpr double kRefitShare = 0.3;
// The shares of the worth that the first version may save, where the leader changes no answer.
constexpr std::array kPilotSavings = {0.1, 0.2, 0.4, 0.8};

bool is_unchanged(const Choice& choice) {
  return std::ranges::all_of(choice, [](size_t option) { return option == 0; });
}

}  // namespace

Reducer::Reducer(Trials& trials, Version leader, std::optional<Appraisal> appraisal)
    : trials_(trials),
      leader_(std::move(leader)),
      appraisal_(std::move(appraisal)),
      start_(leader_.recipe.base) {
  const Ingredient* arithmetic = leader_.recipe.find(Stage::arithmetic);
  if (const Model* start = arithmetic ? arithmetic->tuner().start() : nullptr)
    start_.graphs = {std::make_shared<Study>(start_.study().of(*start))};
  const Target target = target_of(trials.runtime(trials.row(leader_.id).runtime));
  for (Ingredient& own : promising(Stage::structure, start_, target))
    parts_.push_back({std::move(own)});
}

std::vector<const Tuner*> Reducer::unmeasured() const {
  std::vector<const Tuner*> tuners;
  for (const Part& part : parts_) tuners.push_back(part.knobs ? nullptr : &part.ingredient.tuner());
  return tuners;
}

std::optional<Reducer::Reduced> Reducer::measure(size_t technique, double seconds) {
  Part& part = parts_.at(technique);
  // One that fails stays without knobs.
  part.knobs.emplace();
  if (!worth_) {
    worth_ = worth_of_layers(trials_, leader_);
    whole_worth_ = start_.study().by_size ? static_cast<double>(trials_.row(leader_.id).bytes)
                                          : sum_of(worth_->layers);
    const Ingredient* arithmetic = leader_.recipe.find(Stage::arithmetic);
    if (arithmetic && arithmetic->tuner().measure_seconds() == 0.0)
      layer_knobs_ = arithmetic->tuner().measure(*worth_, 0);
  }
  const Watch& watch = trials_.job().watch;
  const double start = watch.elapsed();
  part.knobs = part.ingredient.tuner().measure(*worth_, seconds);
  build_seconds_ += kRefitShare * (watch.elapsed() - start);

  if (forecast_) return std::nullopt;
  if (appraisal_) {
    forecast_.emplace(start_.study(), *appraisal_);
    return std::nullopt;
  }
  // The smallest step may be a large one.
  for (const double saving : kPilotSavings) {
    const Choice choice = reach(all_knobs(), saving * whole_worth_);
    if (!is_unchanged(choice)) return build(plan_of(choice));
  }
  return std::nullopt;
}

// The techniques' knobs with their damage corrected, then the layers', which share out the
// leader's.
std::vector<Knob> Reducer::all_knobs() const {
  std::vector<Knob> knobs;
  const auto add = [&](const std::vector<Knob>& more, double factor) {
    for (Knob knob : more) {
      for (Option& option : knob) option.damage *= factor;
      knobs.push_back(std::move(knob));
    }
  };
  for (const Part& part : parts_) add(part.knobs.value_or(std::vector<Knob>()), correction_);
  if (layer_knobs_.empty() || !appraisal_) return knobs;
  const Choice& own = leader_.recipe.find(Stage::arithmetic)->choice;
  add(layer_knobs_,
      appraisal_->damage /
          (total(layer_knobs_, own.empty() ? boldest(layer_knobs_) : own).damage + 1e-30));
  return knobs;
}

Reducer::Plan Reducer::plan_of(const Choice& choice) const {
  const std::vector<Knob> knobs = all_knobs();
  const Option sum = total(knobs, choice);
  Plan plan{leader_.recipe, whole_worth_ - sum.saving};
  auto next = choice.begin();
  for (const Part& part : parts_) {
    if (!part.knobs) continue;
    Ingredient own = part.ingredient;
    own.choice.assign(next, next + std::ssize(*part.knobs));
    next += std::ssize(own.choice);
    plan.reduction_damage += total(*part.knobs, own.choice).damage;
    if (!is_unchanged(own.choice)) plan.recipe = plan.recipe.with(std::move(own));
  }
  plan.other_damage = appraisal_ ? appraisal_->damage : 0;
  if (next == choice.end()) return plan;
  Ingredient arithmetic = *leader_.recipe.find(Stage::arithmetic);
  if (!arithmetic.choice.empty()) plan.cost += total(layer_knobs_, arithmetic.choice).saving;
  arithmetic.choice.assign(next, choice.end());
  plan.recipe = plan.recipe.with(std::move(arithmetic));
  plan.other_damage = sum.damage - correction_ * plan.reduction_damage;
  return plan;
}

std::optional<Reducer::Plan> Reducer::plan_for(double damage) const {
  if (built_costs_.size() >= kMostReducedVersions) return std::nullopt;
  const double fixed = appraisal_ && layer_knobs_.empty() ? appraisal_->damage : 0;
  Plan plan = plan_of(spend(all_knobs(), damage - fixed));
  plan.cost = std::max(plan.cost, 1e-3 * whole_worth_);
  const auto is_alike = [&](double other) {
    return std::max(plan.cost / other, other / plan.cost) < kLeastStep;
  };
  if (!plan.recipe.find(Stage::structure) || std::ranges::any_of(built_costs_, is_alike))
    return std::nullopt;
  return plan;
}

std::optional<double> Reducer::gain_at(double margin) const {
  const auto is_near = [&](double built) { return std::abs(built - margin) < kLeastMarginStep; };
  if (std::ranges::any_of(built_margins_, is_near)) return std::nullopt;
  const auto plan = forecast_ ? plan_for(forecast_->damage_at(margin)) : std::nullopt;
  return plan ? std::optional(whole_worth_ / plan->cost) : std::nullopt;
}

std::optional<Reducer::Reduced> Reducer::build_at(double margin) {
  const auto plan = forecast_ ? plan_for(forecast_->damage_at(margin)) : std::nullopt;
  return plan ? build(*plan) : std::nullopt;
}

std::optional<Reducer::Reduced> Reducer::build(const Plan& plan) {
  built_costs_.push_back(plan.cost);
  Study& study = start_.study();
  const double start = study.watch.elapsed();
  const Candidate like = trials_.row(leader_.id);
  Version version = add_version(trials_, plan.recipe, like.runtime, like.settings);
  build_seconds_ = study.watch.elapsed() - start;
  const Id id = version.id;
  trials_.time_roughly({id});

  // On the calls that no refit has seen.
  const FitCalls calls = study.shared<Structure>().calls;
  const auto unseen = std::span(study.calls).subspan(calls.fit, calls.check);
  auto appraisal = appraise(
      trials_, id, {{unseen.begin(), unseen.end()}, {}, trials_.testbed().calibration.extremes});
  if (!appraisal) return std::nullopt;
  if (!forecast_) forecast_.emplace(study, *appraisal);

  // So few calls tell its damage better than its margin. But its errors may fall on the close
  // calls, or on one slice, more than the forecast's do.
  const Reading reading = study.read(appraisal->calls, appraisal->outputs);
  const double budget = study.gate.rules().budget;
  const double alike = forecast_->damage_at(structure_margin(reading, budget));
  appraisal->damage = std::max(appraisal->damage, std::midpoint(appraisal->damage, alike));
  appraisal->margin = forecast_->margin_at(appraisal->damage);
  if (plan.reduction_damage > 0) {
    correction_ = std::clamp((appraisal->damage - plan.other_damage) / plan.reduction_damage,
                             correction_ / 3, correction_ * 10);
  }
  if (reading.worst_slice > budget) {
    trials_.retire(id, Outcome::rejected, "one channel of an output is over the budget");
    return std::nullopt;
  }
  built_margins_.push_back(appraisal->margin);
  return Reduced{std::move(version), std::move(*appraisal)};
}

void Reducer::show_what_lies_beyond() {
  const Schedule schedule = trials_.schedule();
  const double call = trials_.call_seconds(leader_.id);
  for (double multiple : kBeyond) {
    const double seconds = build_seconds_ + schedule.screen(call) + schedule.appraise(call);
    if (!forecast_ || trials_.job().watch.remaining() < 2 * seconds + schedule.final_profile())
      return;
    const auto plan = plan_for(multiple * forecast_->damage_at(0));
    const double best = trials_.speed(trials_.result().winner);
    if (!plan || trials_.speed(leader_.id) * whole_worth_ / plan->cost < kLeastStep * best)
      continue;
    if (const auto reduced = build(*plan))
      trials_.retire(reduced->version.id, Outcome::rejected, reduced->appraisal.objection);
  }
}

}  // namespace burnish
