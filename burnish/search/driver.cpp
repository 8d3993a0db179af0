#include "burnish/search/driver.h"

#include <algorithm>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// A few samples that are this many budgets off, at least, need no more.
constexpr double kHopelessBudgets = 2;
// Each version with more layers in float keeps a share of the damage between these.
constexpr double kLeastKeptDamage = 0.3;
constexpr double kMostKeptDamage = 0.55;

const char* lack_of_time_for(Action action) {
  if (is_tuning(action)) return "tune the fastest version";
  switch (action) {
    case Action::remedy:
    case Action::spare_layers:
      return "make the fastest int8 version more accurate";
    case Action::find_reductions:
    case Action::measure:
    case Action::reduce:
      return "try versions that do less arithmetic";
    default:
      return "try every promising version";
  }
}

// A GPU's lossy versions have their type in the graph, and only a compiler must be told of it.
std::vector<std::string> lossy_precisions(Runtime& runtime) {
  const RuntimeTraits& traits = runtime.traits();
  if (!traits.on_gpu) return runtime.availability().precisions;
  return {traits.compiles_for_ranges ? "f16" : "f32"};
}

}  // namespace

void Driver::offer_lossless(const Base& base, const Base& fallback) {
  for (const auto& runtime : trials_.runtimes()) {
    const auto has = [&](const Base& own) {
      const auto is_row = [&](const Candidate& row) {
        return row.files == own.files && row.runtime == runtime->name();
      };
      const auto is_attempt = [&](const Attempt& other) {
        return other.recipes.front().base.files == own.files && other.runtime == runtime->name();
      };
      return std::ranges::any_of(trials_.result().candidates, is_row) ||
             std::ranges::any_of(attempts_, is_attempt);
    };
    if (has(base)) continue;
    const bool falls_back = fallback.files != base.files && !has(fallback);
    attempts_.push_back(
        {{{base}}, runtime->name(), "f32", falls_back ? std::optional(fallback) : std::nullopt});
  }
}

void Driver::offer_lossy(const Base& base) {
  if (base.study().may_fit) lossy_base_ = base;
  for (const auto& runtime : trials_.runtimes()) {
    for (const std::string& precision : lossy_precisions(*runtime)) {
      std::vector<Recipe> recipes;
      for (Ingredient& own : promising(Stage::arithmetic, base, target_of(*runtime)))
        recipes.push_back({base, {std::move(own)}});
      if (trials_.job().generation()) {
        // Each round of a race has a slow call of the source, which they had better share.
        if (precision == "f32" && !recipes.empty())
          attempts_.push_back({recipes, runtime->name(), precision});
        continue;
      }
      if (precision != "f32" && !runtime->traits().on_gpu) recipes.push_back({base});
      for (const Recipe& recipe : recipes)
        attempts_.push_back({{recipe}, runtime->name(), precision});
    }
  }
}

void Driver::run() {
  const Job& job = trials_.job();
  while (true) {
    job.watch.check();
    // Where no version is exact, every one is of the sequence that has ended.
    if (trials_.result().inexact_export && !trials_.held_out().is_open()) return close({});
    const Facts known = facts();
    const Decision decision = decide(known, policy_);
    if (job.observe) job.observe(known, decision.step);
    if (!decision.step) return close(decision);
    take(*decision.step, decision.seconds);
  }
}

void Driver::take(const Step& step, double seconds) {
  if (step.action == Action::attempt) return try_attempt(attempts_.at(step.subject));
  Entry& entry = entries_.at(step.subject);
  const Id id = step.subject;
  const Recipe recipe = entry.version.recipe;
  const Candidate like = trials_.row(id);
  const auto with_settings = [&](const std::optional<Settings>& settings) {
    return Version{trials_.add_twin(id, settings.value()), recipe, entry.version.integer_work};
  };
  entry.done.insert({step.action, step.part});
  try {
    switch (step.action) {
      case Action::appraise:
        return take_appraisal(entry);
      case Action::fix_shapes:
        return try_twin(entry, with_settings(with_fixed_shapes(trials_, id)));
      case Action::halve_threads:
        return try_twin(entry, with_settings(with_half_the_threads(trials_, id)));
      case Action::change_layout:
        return try_twin(entry, add_version(trials_, recipe.with(entry.layouts.at(step.part)),
                                           like.runtime, like.settings));
      case Action::remedy: {
        Ingredient safer = *recipe.find(Stage::arithmetic);
        safer.tuners = {safer.tuner().remedy(seconds)};
        if (!safer.tuners.front() || !try_safer(entry, std::move(safer)))
          entry.done.erase({Action::remedy, 0});
        return;
      }
      case Action::spare_layers:
        return spare_layers(entry, seconds);
      case Action::find_reductions: {
        looked_for_reductions_ = true;
        Version leader = entry.version;
        if (!recipe.find(Stage::arithmetic)) leader.recipe.base = lossy_base_.value();
        reducer_.emplace(trials_, std::move(leader), entry.appraisal);
        return;
      }
      case Action::measure:
        return admit_reduced(reducer_.value().measure(step.part, seconds));
      case Action::reduce:
        return admit_reduced(reducer_.value().build_at(policy_.aims.at(step.part)));
      default:
        return gate(entry, step.action);
    }
  } catch (const Error& failure) {
    // Only a technique's own work may fail without ending the search.
    if (step.action < Action::remedy || step.action > Action::reduce) throw;
    trials_.add_unbuilt(like.name + ", changed", false, excuse(failure));
    if (step.action == Action::reduce) reducer_.reset();
  }
}

void Driver::enter(const Version& version) {
  Entry& entry = entries_[version.id] = {version};
  const Candidate& row = trials_.row(version.id);
  if (row.files.empty() || version.recipe.base.graphs.empty()) return;
  entry.layouts =
      promising(Stage::layout, version.recipe.base, target_of(trials_.runtime(row.runtime)));
}

// Checks it on a few calls. Returns whether it is still in the running.
bool Driver::screen(const Version& version) {
  const Id id = version.id;
  if (!trials_.in_running(id)) return false;
  Exam quick = trials_.testbed().quick;
  const bool lossless = trials_.row(id).lossless;
  // So few calls cannot tell whether a lossy one's error at the extremes is unusual.
  if (!lossless) quick.extremes.clear();
  const auto judgement = trials_.judge(id, quick, trials_.job().generation() ? "Trying" : "");
  if (!judgement || lossless) return judgement.has_value();
  const Ingredient* arithmetic = version.recipe.find(Stage::arithmetic);
  const double budget = trials_.testbed().gate->rules().budget;
  if ((!arithmetic || !arithmetic->tuner().measure_seconds()) &&
      judgement->evidence.drop.value_or(Estimate()).low > kHopelessBudgets * budget) {
    trials_.retire(id, Outcome::rejected, "over the budget");
    return false;
  }
  // A handful of samples would give a drop that means nothing.
  trials_.row(id).evidence.reset();
  return true;
}

void Driver::try_attempt(Attempt& attempt) {
  attempt.tried = true;
  Settings settings = trials_.testbed().settings;
  settings.precision = attempt.precision;
  std::vector<Id> ids;
  const auto try_recipe = [&](const Recipe& recipe) {
    const Version version = add_version(trials_, recipe, attempt.runtime, settings);
    if (screen(version)) inspect_kernels(trials_, version);
    if (!trials_.in_running(version.id)) return;
    enter(version);
    ids.push_back(version.id);
  };
  std::ranges::for_each(attempt.recipes, try_recipe);
  if (ids.empty() && attempt.fallback) try_recipe({*attempt.fallback});
  trials_.time_roughly(ids);
}

// The same answers another way. Unless it is faster, it loses.
void Driver::try_twin(const Entry& entry, Version twin) {
  const Id id = entry.version.id;
  if (!screen(twin)) return;
  if (!trials_.row(id).lossless && !trials_.row(id).verified)
    trials_.row(twin.id).evidence = trials_.row(id).evidence;
  Entry& own = entries_[twin.id] = entry;
  own.version = std::move(twin);
  own.done.erase({Action::challenge, 0});
  // One with fewer threads may halve them again.
  if (trials_.row(own.version.id).settings.threads != trials_.row(id).settings.threads)
    own.done.erase({Action::halve_threads, 0});
  trials_.time_roughly({own.version.id});
  keep_the_faster(trials_, id, own.version.id);
}

// Returns whether it runs. If so, it takes over the search for safety.
bool Driver::try_safer(Entry& entry, Ingredient arithmetic) {
  const Candidate like = trials_.row(entry.version.id);
  Version safer = add_version(trials_, entry.version.recipe.with(std::move(arithmetic)),
                              like.runtime, like.settings);
  trials_.time_roughly({safer.id});
  if (!trials_.in_running(safer.id)) return false;
  entry.done.insert({Action::spare_layers, 0});
  Entry& own = entries_[safer.id] = {.version = safer, .layer_knobs = entry.layer_knobs};
  own.layouts = entry.layouts;
  std::ranges::copy_if(entry.done, std::inserter(own.done, own.done.end()),
                       [](const auto& step) { return is_tuning(step.first); });
  take_appraisal(own);
  return true;
}

void Driver::spare_layers(Entry& entry, double seconds) {
  Ingredient safer = *entry.version.recipe.find(Stage::arithmetic);
  if (!entry.layer_knobs) {
    entry.layer_knobs = std::make_shared<const std::vector<Knob>>(
        safer.tuner().measure(worth_of_layers(trials_, entry.version), seconds));
  }
  const std::vector<Knob>& knobs = *entry.layer_knobs;
  const Choice before = safer.choice.empty() ? boldest(knobs) : safer.choice;
  const double budget = trials_.testbed().gate->rules().budget;
  const double kept =
      std::clamp(budget / entry.appraisal.value().bound, kLeastKeptDamage, kMostKeptDamage);
  safer.choice = spend(knobs, kept * total(knobs, before).damage);
  if (safer.choice != before && std::ranges::max(safer.choice) > 0)
    try_safer(entry, std::move(safer));
}

void Driver::admit_reduced(std::optional<Reducer::Reduced> reduced) {
  if (reduced) entries_[reduced->version.id] = {reduced->version, std::move(reduced->appraisal)};
}

void Driver::take_appraisal(Entry& entry) {
  const Id id = entry.version.id;
  trials_.revived(id, [&] { entry.appraisal = appraise(trials_, id); });
  if (!entry.appraisal || !lossy_base_ || trials_.job().generation()) return;
  const Study& study = lossy_base_->study();
  entry.structure_margin = structure_margin(
      study.read(entry.appraisal->calls, entry.appraisal->outputs), study.gate.rules().budget);
}

void Driver::gate(Entry& entry, Action action) {
  const Id id = entry.version.id;
  if (action == Action::challenge && !challenges(trials_, id)) return;
  bool needs_safer = false;
  trials_.revived(id, [&] {
    inspect_kernels(trials_, entry.version);
    if (!trials_.in_running(id)) return;
    if (also_requires && !trials_.row(id).lossless && !also_requires(id)) {
      needs_safer = trials_.row(id).outcome == Outcome::rejected;
      return;
    }
    entry.done.insert({Action::keep_beside, 0});
    if (action == Action::challenge) {
      make_winner(trials_, id);
    } else {
      gate_candidate(trials_, id);
    }
  });
  // That check saw no held-out sample, so the sequence may go on with a more accurate version.
  const Ingredient* arithmetic = entry.version.recipe.find(Stage::arithmetic);
  if (!needs_safer || !entry.appraisal || !arithmetic || !arithmetic->tuner().measure_seconds())
    return;
  entry.appraisal->bound = INFINITY;
  take({Action::spare_layers, id}, trials_.job().watch.remaining());
}

// Says why the candidates that are left were not gated.
void Driver::close(const Decision& last) {
  for (const Action action : last.unaffordable) trials_.lacks_time_to(lack_of_time_for(action));
  if (reducer_ && last.unaffordable.empty()) reducer_->show_what_lies_beyond();
  reducer_.reset();
  for (const auto& [id, entry] : entries_) {
    if (!trials_.in_running(id) || trials_.row(id).verified) continue;
    if (entry.appraisal && entry.appraisal->margin < policy_.hopeless_margin) {
      trials_.retire(id, Outcome::rejected, entry.appraisal->objection);
    } else if ((!trials_.row(id).lossless || trials_.result().inexact_export) &&
               !trials_.held_out().is_open()) {
      trials_.row(id).reason = "not checked: a more accurate one failed";
    } else {
      trials_.row(id).reason = "not checked: unlikely to win";
    }
  }
}

}  // namespace burnish
