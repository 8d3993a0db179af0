#include "burnish/search/ladder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/calibration.h"
#include "burnish/search/outlook.h"
#include "burnish/search/recipe.h"
#include "burnish/search/reductions.h"

namespace burnish {
namespace {

// The more rungs there is time for, the further apart are the margins that the first and the last
// aim for.
constexpr double kMostRungs = 5;
constexpr double kLoneMargin = 0.9;
constexpr double kSaferPerRung = 0.3;
constexpr double kMarginStep = 0.8;
// Multiples of the damage that the budget allows, for rows that show what another budget would buy.
constexpr std::array kBeyond = {3.0, 8.0};
// A rung is built if it should be this much better than the last.
constexpr double kLeastStep = 1.03;
// One that does this many times the damage that it aimed for waits for a safer one.
constexpr double kOvershoot = 1.35;
// A smaller model's time is mostly overhead.
constexpr double kLeastMultiplications = 2e6;
constexpr double kMeasuringShare = 0.4;
constexpr double kBuildBytesPerSecond = 3e7;
// Of the time that measuring the channels took.
constexpr double kRefitShare = 0.3;
// The share of the worth that a pilot saves, where the family itself changes no answer.
constexpr double kPilotSaving = 0.1;

class Ladder {
 public:
  Ladder(Arena& arena, Family& family, std::vector<Contender>& waiting, Reductions& reductions,
         Evaluator& evaluator)
      : arena_(arena),
        family_(family),
        waiting_(waiting),
        reductions_(reductions),
        evaluator_(evaluator),
        rung_seconds_(static_cast<double>(arena.row(family.whole.id).bytes) / kBuildBytesPerSecond +
                      static_cast<double>(reductions.check_exam().calls.size()) *
                          call_seconds(arena, family.whole.id)) {}

  void climb() {
    if (!measure()) return;
    std::optional<Contender> pilot = family_.whole;
    if (arena_.row(pilot->id).lossless) pilot = add_rung(reach(knobs_, kPilotSaving * worth_));
    if (!pilot) return;
    const Outlook& outlook = outlook_.emplace(arena_, *pilot);

    const double each = rung_seconds_ + final_seconds(arena_, family_.whole.id);
    const auto rungs =
        static_cast<int>(std::clamp(1 + (spare_seconds() - rung_seconds_) / each, 1.0, kMostRungs));
    for (int step = 0; step < rungs && arena_.held_out().is_open(); ++step) {
      const double margin = kLoneMargin + kSaferPerRung * (rungs - 1) - kMarginStep * step;
      const double target = outlook.distance_at(margin);

      const auto rung = aim(target);
      if (rung && rung->distance > kOvershoot * target) aim(target);
      gate_up_to(kOvershoot * target, margin);
    }
    gate_up_to(outlook.distance_at(kHopelessMargin), -INFINITY);
    for (const Contender& left : std::exchange(waiting_, {}))
      arena_.retire(left.id, Outcome::rejected, left.objection);
    show_what_lies_beyond(outlook.distance_at(0));
  }

 private:
  double spare_seconds() const { return burnish::spare_seconds(arena_, family_.whole.id); }

  bool has_time() const {
    const bool enough = spare_seconds() > rung_seconds_;
    if (!enough)
      note_lack_of_time(
          arena_, costs_.empty() ? "try versions that do less arithmetic" : "try bolder versions");
    return enough;
  }

  bool by_size() const { return arena_.result().goal.by_size; }
  LayerWorth counts() const {
    return by_size() ? reductions_.weight_counts() : reductions_.multiplications();
  }

  LayerWorth measure_worth() const {
    const Id id = family_.whole.id;
    LayerWorth worth;
    if (!by_size())
      worth = layer_seconds(arena_, id, fs::path(arena_.row(id).files.front()), evaluator_);
    if (!worth.empty()) return worth;
    worth = counts();
    const double unit =
        by_size() ? (family_.quantizer ? 1 : 4) : call_seconds(arena_, id) / sum_of(worth);
    for (auto& [name, own] : worth) own *= unit;
    return worth;
  }

  bool measure() {
    const bool tokens = reductions_.has_tokens() && !by_size();
    if (reductions_.exposes_tokens() && !by_size()) {
      arena_.result().notes.emplace_back(
          "No tokens were merged: the outputs depend on each token's position.");
    }
    if (!tokens && !reductions_.has_channels()) return false;
    if ((!by_size() && sum_of(reductions_.multiplications()) < kLeastMultiplications) ||
        !has_time())
      return false;
    const LayerWorth worth = measure_worth();
    worth_ = by_size() ? static_cast<double>(arena_.row(family_.whole.id).bytes) : sum_of(worth);
    if (tokens) reductions_.measure_tokens(worth);
    // With tokens to merge, channels get only what two rungs leave.
    const double second_rung = tokens ? rung_seconds_ + final_seconds(arena_, family_.whole.id) : 0;
    const Watch& watch = arena_.job().watch;
    const double start = watch.elapsed();
    reductions_.measure_channels(worth,
                                 kMeasuringShare * (spare_seconds() - rung_seconds_ - second_rung));
    rung_seconds_ += kRefitShare * (watch.elapsed() - start);

    knobs_ = reductions_.knobs();
    fixed_damage_ = family_.whole.distance;
    if (family_.stakes.empty()) return !knobs_.empty();
    const double sum = std::accumulate(family_.damage.begin(), family_.damage.end(), 1e-30);
    for (size_t i = 0; i < family_.stakes.size(); ++i) {
      const double stake = family_.plan.layers[i] == Precision::f32 ? 0 : family_.stakes[i];
      knobs_.push_back({{-stake, 0}, {0, family_.damage[i] / sum * fixed_damage_}});
    }
    fixed_damage_ = 0;
    return true;
  }

  // The rung for that damage, unless it would be no better than what there is.
  std::optional<Contender> aim(double target) {
    std::vector<Knob> knobs = knobs_;
    for (Knob& knob : std::span(knobs).first(reductions_.knobs().size())) {
      for (Option& option : knob) option.damage *= correction_;
    }
    const Choice choice = spend(knobs, target - fixed_damage_);
    const double cost = worth_ - total(knobs, choice).saving;
    const auto reduces = std::span(choice).first(reductions_.knobs().size());
    if (std::ranges::all_of(reduces, [](size_t option) { return option == 0; }))
      return std::nullopt;
    const double expected = arena_.speed(family_.whole.id) * worth_ / std::max(cost, 1e-3 * worth_);
    if (expected < kLeastStep * arena_.speed(arena_.result().winner)) return std::nullopt;
    const auto near = [&](double other) {
      return std::max(cost / other, other / cost) < kLeastStep;
    };
    if (std::ranges::any_of(costs_, near) || !has_time()) return std::nullopt;
    costs_.push_back(cost);

    auto rung = add_rung(choice);
    const double reduced = total(reductions_.knobs(), choice).damage;
    if (!rung || reduced <= 0) return rung;
    const double rest = fixed_damage_ + total(knobs_, choice).damage - reduced;
    correction_ = std::clamp((rung->distance - rest) / reduced, correction_ / 3, correction_ * 10);
    return rung;
  }

  Contender add_int8_rung(Quantizer& base, Reduced reduced, const Choice& choice) {
    QuantizePlan plan = family_.plan;
    for (size_t i = 0; i < family_.stakes.size(); ++i) {
      if (choice[reductions_.knobs().size() + i] == 0) plan.layers[i] = Precision::f32;
    }
    const std::vector<std::string> spared = spared_layers(family_, plan);
    std::optional<Calibration> calibration;
    if (reduced.pruned > 0) calibration = recalibrate(arena_, reduced.model, evaluator_);
    Quantizer quantizer = base.for_model(std::move(reduced.model), std::move(calibration));
    const std::string name =
        family_.name + (spared.empty() ? "" : strf(", {} float", spared.size())) + reduced.suffix;
    Candidate like = arena_.row(family_.whole.id);
    like.loses = Loses::structure;
    Contender rung = add_int8_version(arena_, like, name, quantizer, base.plan_for(quantizer, plan),
                                      family_.form, evaluator_);
    arena_.row(rung.id).float_layers = spared;
    return rung;
  }

  std::optional<Contender> add_rung(const Choice& choice) {
    const double start = arena_.job().watch.elapsed();
    Reduced reduced = reductions_.build(choice, counts());
    const bool pruned = reduced.pruned > 0;
    Contender built;
    if (family_.quantizer) {
      built = add_int8_rung(*family_.quantizer, std::move(reduced), choice);
    } else {
      Candidate like = arena_.row(family_.whole.id);
      like.lossless = false;
      like.loses = Loses::structure;
      built.id = add_version(arena_, like, family_.name + reduced.suffix, std::move(reduced.model),
                             family_.form);
    }
    auto rung = pruned ? steer(arena_, built, reductions_.check_exam()) : steer(arena_, built);
    if (rung) {
      const Course& course = arena_.course();
      const Reading reading = read_outputs(course, rung->calls, rung->outputs);
      const double budget = course.gate->rules().budget;
      // Its errors may fall on the close calls, or on one slice, more than the pilot's do.
      if (outlook_) {
        const double alike = outlook_->distance_at(spending_margin(reading, budget));
        rung->distance = std::max(rung->distance, std::midpoint(rung->distance, alike));
      }
      if (reading.worst_slice > budget)
        arena_.retire(rung->id, Outcome::rejected, "a slice of an output is over the budget");
    }
    rung_seconds_ = arena_.job().watch.elapsed() - start;
    if (rung && arena_.in_running(rung->id)) waiting_.push_back(*rung);
    return rung;
  }

  // Those that only round go first, by their own margin, since the outlook prices a change of
  // structure. One that a bolder one of them outruns by far is not worth the risk of a failure.
  void gate_up_to(double distance, double margin) {
    const auto rounds = [&](const Contender& own) {
      return arena_.row(own.id).loses == Loses::precision;
    };
    std::vector<Contender> due;
    std::erase_if(waiting_, [&](const Contender& own) {
      const bool is_due = rounds(own) ? own.margin >= margin : own.distance <= distance;
      if (is_due) due.push_back(own);
      return is_due;
    });
    std::ranges::stable_sort(
        due, {}, [&](const Contender& own) { return std::pair(!rounds(own), own.distance); });
    double best = 0;
    for (const Contender& contender : due) best = std::max(best, arena_.speed(contender.id));
    for (const Contender& contender : due) {
      if (!rounds(contender) && kRoughness * arena_.speed(contender.id) < best)
        arena_.retire(contender.id, Outcome::lost, "slower");
    }
    hold_final(arena_, due);
  }

  void show_what_lies_beyond(double allowed) {
    std::vector<Contender> kept = waiting_;
    for (double multiple : kBeyond) {
      if (spare_seconds() < 2 * rung_seconds_) break;
      if (const auto rung = aim(multiple * allowed); rung && arena_.in_running(rung->id)) {
        arena_.retire(rung->id, Outcome::rejected, rung->objection);
      }
    }
    waiting_ = std::move(kept);
  }

  Arena& arena_;
  Family& family_;
  std::vector<Contender>& waiting_;
  Reductions& reductions_;
  Evaluator& evaluator_;
  double rung_seconds_;
  std::vector<Knob> knobs_;  // the reductions', then one for each int8 layer if they were measured
  double worth_ = 0;         // of the whole family
  double fixed_damage_ = 0;
  double correction_ = 1;  // the reductions' real damage over what was foretold
  std::vector<double> costs_;
  std::optional<Outlook> outlook_;
};

}  // namespace

void climb_ladder(Arena& arena, Family family, const Model& floats, std::vector<Contender> waiting,
                  Evaluator& evaluator) {
  try {
    if (spare_seconds(arena, family.whole.id) > 0) {
      Reductions reductions(arena, family.quantizer ? family.quantizer->model() : floats,
                            evaluator);
      Ladder(arena, family, waiting, reductions, evaluator).climb();
    } else {
      note_lack_of_time(arena, "try versions that do less arithmetic");
    }
  } catch (const Error& failure) {
    add_unbuilt(arena, family.name + ", reduced", false, excuse(failure));
  }
  hold_final(arena, waiting);
}

}  // namespace burnish
