#include "burnish/search/policy/policy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <tuple>
#include <utility>

namespace burnish {
namespace {

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// The mean of max(0, x), for a normal x.
double expected_excess(double mean, double spread) {
  const double z = mean / spread;
  return spread * (z * normal_cdf(z) + std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi));
}

// What a step should lead to.
struct Prospect {
  Step step;
  Kind kind;
  double level = 0;  // the logarithm of its merit
  double spread = 0;
  double chance = 1;         // that it passes the gate
  double margin = INFINITY;  // if that is foretold
  double seconds = 0;        // of the step itself
  double seconds_after = 0;  // from then until it is gated
  double allowance = 0;      // as in a Decision
  double gain = 0;

  bool gates() const {
    return step.action == Action::challenge || step.action == Action::keep_beside;
  }
  bool tunes() const { return is_tuning(step.action); }
  double rate() const { return gain / std::max(seconds, 1e-3); }
};

// A plan for the case that a risky candidate fails, made before it is gated.
struct Insurance {
  double margin;    // the risky one's: only what is safer counts
  double risk;      // the chance that the plan is needed
  double reserved;  // seconds, for the risky one
};

class Planner {
 public:
  Planner(const Facts& facts, const Policy& policy, std::optional<Insurance> insurance = {})
      : facts_(facts), policy_(policy), schedule_(facts.schedule), insurance_(insurance) {
    bar_ = level_of(timed(facts.winner));
    if (!facts.winner_may_stay) {
      for (const Timed& own : facts.candidates) bar_ = std::min(bar_, level_of(own) - 1);
    }
    spare_ = facts.seconds_left - schedule_.final_profile() - (insurance ? insurance->reserved : 0);
    pending_bar_ = bar_;
    double most_hope = 0;
    for (const Timed& own : facts.candidates) {
      Prospect next = advance(own, Action::challenge);
      next.gain = gain_over(bar_, next);
      if (!own.may_challenge || !counts(next) || !is_worthwhile(next)) continue;
      pending_bar_ = std::max(pending_bar_, bar_ + next.gain);
      // An appraisal costs far less than gating a slower candidate in vain.
      const bool is_trusted = !next.gates() && next.seconds + next.seconds_after <= spare_;
      const double hope = is_trusted ? next.gain / next.chance : next.gain;
      if (hope <= most_hope) continue;
      most_hope = hope;
      leader_ = next;
    }
  }

  Decision decide() const {
    Decision decision;
    std::vector<Prospect> fitting;
    const std::vector<Prospect> all = prospects();
    for (const Prospect& own : all) {
      if (fits(own)) {
        fitting.push_back(own);
      } else {
        decision.unaffordable.push_back(own.step.action);
      }
    }
    const auto chosen = fitting.empty() ? last_resort(all) : best_of(fitting);
    if (!chosen) return decision;
    if (chosen->step.action == Action::challenge && chosen->margin < policy_.safe_margin) {
      const double risk = (1 - chosen->chance) * (insurance_ ? insurance_->risk : 1);
      const double reserved = chosen->seconds + (insurance_ ? insurance_->reserved : 0);
      Decision safer = Planner(facts_, policy_, {{chosen->margin, risk, reserved}}).decide();
      if (safer.step) return safer;
    }
    return {chosen->step, chosen->allowance};
  }

 private:
  const Timed& timed(size_t id) const {
    return *std::ranges::find(facts_.candidates, id, &Timed::id);
  }

  double level_of(double merit, const Kind& kind) const {
    return std::log(merit * (kind.lossless ? policy_.lossless_bonus : 1));
  }
  double level_of(const Timed& own) const { return level_of(own.merit, own.kind); }

  double chance_at(double margin) const {
    return margin < policy_.hopeless_margin ? 0 : normal_cdf(margin);
  }

  static double gain_over(double bar, const Prospect& own) {
    return own.chance * expected_excess(own.level - bar, own.spread);
  }

  double final_seconds(double call) const { return schedule_.race() + schedule_.gate(call); }
  double seconds_to_gate(const Kind& kind, double call) const {
    return final_seconds(call) + (kind.lossless ? 0 : schedule_.appraise(call));
  }

  // A timed candidate's next step towards that gate.
  Prospect advance(const Timed& own, Action gate) const {
    Prospect next{{gate, own.id}, own.kind, level_of(own), own.noise};
    const double call = own.call_seconds;
    next.seconds = gate == Action::challenge ? final_seconds(call) : schedule_.gate(call);
    if (own.margin) {
      next.margin = *own.margin;
      next.chance = chance_at(*own.margin);
    } else if (!own.kind.lossless) {
      next.step.action = Action::appraise;
      next.chance = policy_.unappraised_chance;
      next.seconds_after = std::exchange(next.seconds, schedule_.appraise(call));
    }
    return next;
  }

  // Of one runtime over another, on lossless versions; 1 if either has none.
  double float_lead(const std::string& runtime, const std::string& other) const {
    std::map<std::string, double> best;
    for (const Timed& own : facts_.candidates) {
      if (!own.kind.lossless) continue;
      best[own.kind.runtime] = std::max(best[own.kind.runtime], own.merit / own.kind.usual_gain);
    }
    return best.contains(runtime) && best.contains(other) ? best[runtime] / best[other] : 1;
  }

  Prospect attempt(const Proposal& proposal) const {
    const Kind& kind = proposal.kind;
    const auto closeness = [&](const Timed& own) {
      const bool same_runtime = own.kind.runtime == kind.runtime;
      const bool alike = own.kind.lossless == kind.lossless;
      return std::tuple(same_runtime && alike, alike, same_runtime,
                        own.merit / own.kind.usual_gain);
    };
    const Timed& nearest = *std::ranges::max_element(facts_.candidates, {}, closeness);
    double merit = kind.usual_gain * nearest.merit / nearest.kind.usual_gain;
    if (!kind.lossless && !nearest.kind.lossless)
      merit *= float_lead(kind.runtime, nearest.kind.runtime);
    const double call = schedule_.source_call / merit;
    return {.step = proposal.step,
            .kind = kind,
            .level = level_of(merit, kind),
            .spread = std::get<0>(closeness(nearest)) ? policy_.same_runtime_spread
                                                      : policy_.other_runtime_spread,
            .chance = kind.lossless ? 1 : policy_.unappraised_chance,
            .seconds = proposal.seconds + schedule_.build() + schedule_.screen(call),
            .seconds_after = seconds_to_gate(kind, call)};
  }

  // A step that makes another version of a candidate.
  Prospect variation(const Proposal& proposal) const {
    const Timed& from = timed(proposal.step.subject);
    const double call = from.call_seconds;
    const double version = schedule_.build() + schedule_.screen(call);
    const Prospect itself = advance(from, Action::challenge);
    Prospect own{.step = proposal.step,
                 .kind = {from.kind.runtime, from.kind.lossless},
                 .level = itself.level + std::log(proposal.gain),
                 .spread = from.noise,
                 .chance = itself.chance,
                 .seconds = proposal.seconds + version,
                 .seconds_after = seconds_to_gate(from.kind, call)};
    const bool is_at_risk = from.margin && *from.margin < policy_.safe_margin && !from.verified;
    switch (proposal.step.action) {
      case Action::fix_shapes:
        own.spread = policy_.fixed_shapes_spread;
        own.seconds_after += schedule_.gate(call);  // for the twin that serves other shapes
        break;
      case Action::halve_threads:
        own.spread = policy_.threads_spread;
        own.level += std::log(policy_.half_threads_speed) *
                     std::min(1.0, call / (from.threads * policy_.thread_seconds));
        break;
      case Action::change_layout:
        own.spread = policy_.layout_spread;
        break;
      case Action::remedy:
        own.chance = is_at_risk ? policy_.remedy_chance : 0;
        break;
      case Action::spare_layers:
        own.chance = is_at_risk ? policy_.sparing_chance : 0;
        own.level -= std::max(own.level, 0.0) * (1 - policy_.spared_gain_share);
        break;
      default:
        return reduction(proposal, from, own);
    }
    if (own.tunes()) own.seconds += schedule_.race();
    own.allowance = spare_ - own.seconds_after;
    return own;
  }

  Prospect reduction(const Proposal& proposal, const Timed& from, Prospect own) const {
    own.kind.lossless = false;
    own.spread = policy_.reduction_spread;
    own.seconds_after = seconds_to_gate(own.kind, from.call_seconds);
    if (proposal.step.action == Action::reduce) {
      own.level = std::log(from.merit * proposal.gain * policy_.foretold_speed_share);
      own.spread = policy_.foretold_spread;
      own.margin = policy_.aims.at(proposal.step.part);
      own.chance = chance_at(own.margin);
      return own;
    }
    own.chance = from.kind.lossless
                     ? policy_.unappraised_chance
                     : chance_at(from.structure_margin - policy_.least_reduction_margin);
    own.seconds_after += own.seconds - proposal.seconds;  // for the version that follows
    own.allowance = policy_.measuring_share * (spare_ - own.seconds_after);
    const bool measures = proposal.step.action == Action::measure;
    // One that gets only a part of the time that it wants finds that part of its gain.
    const double share =
        measures ? std::clamp(own.allowance / proposal.seconds, policy_.least_measured_share, 1.0)
                 : 1;
    if (measures) own.seconds = share * proposal.seconds;
    // What can be found grows with the room in the budget too.
    const double found =
        share * (from.kind.lossless ? 1
                                    : std::clamp(from.structure_margin / policy_.safe_margin,
                                                 policy_.least_room, 1.0));
    own.spread *= found;
    own.level = std::max(bar_, level_of(from)) +
                found * std::log(measures ? proposal.gain : policy_.usual_reduction_gain);
    return own;
  }

  bool counts(const Prospect& own) const {
    if (!own.kind.lossless && !facts_.gate_is_open) return false;
    return !insurance_ || (!own.kind.lossless && !own.tunes() && own.margin > insurance_->margin);
  }

  bool is_worthwhile(const Prospect& own, bool beside = false) const {
    const double gain = own.gain * (insurance_ ? insurance_->risk : 1);
    const double limits =
        (own.seconds + own.seconds_after) / std::max(schedule_.time_limit, policy_.shortest_limit);
    return gain >= std::max(beside ? policy_.least_side_gain : policy_.least_gain,
                            policy_.least_gain_per_limit * limits);
  }

  bool is_leader(const Prospect& own) const { return leader_ && own.step == leader_->step; }

  bool fits(const Prospect& own) const {
    if (own.step.action == Action::measure && own.seconds > own.allowance + 1e-9) return false;
    const double leader =
        leader_ && !is_leader(own) ? leader_->seconds + leader_->seconds_after : 0;
    return own.seconds + std::max(own.seconds_after, leader) <= spare_;
  }

  // Over the best other candidate for the same place beside the winner.
  double side_gain(const Prospect& own) const {
    if (own.kind.side_bar == 0 || insurance_) return 0;
    double bar = level_of(own.kind.side_bar, own.kind);
    for (const Timed& other : facts_.candidates) {
      if (other.kind.side_bar == 0 || other.kind.runtime != own.kind.runtime ||
          other.kind.lossless != own.kind.lossless || other.verified)
        continue;
      const Prospect next = advance(other, Action::keep_beside);
      const bool goes_first = own.step.action == Action::attempt ||
                              std::pair(next.chance * next.level, other.id) >
                                  std::pair(own.chance * own.level, own.step.subject);
      if (goes_first && next.chance >= policy_.likely_chance)
        bar = std::max(bar, next.level + next.spread);
    }
    return policy_.side_weight * gain_over(bar, own);
  }

  // Those that are worthwhile. A step that only informs counts for what it would add to the leader.
  std::vector<Prospect> prospects() const {
    std::vector<Prospect> main;
    std::vector<Prospect> side;
    const auto consider = [&](std::vector<Prospect>& list, Prospect own, double gain) {
      own.gain = gain;
      if (counts(own) && is_worthwhile(own, &list == &side)) list.push_back(std::move(own));
    };
    if (leader_) main.push_back(*leader_);
    for (const Timed& own : facts_.candidates) {
      if (own.verified) continue;
      const Prospect beside = advance(own, Action::keep_beside);
      if (beside.chance >= policy_.likely_chance) consider(side, beside, side_gain(beside));
    }
    for (const Proposal& proposal : facts_.proposals) {
      const Prospect own =
          proposal.step.action == Action::attempt ? attempt(proposal) : variation(proposal);
      // Tuning keeps its subject's risk, so it gains only over that subject.
      const double bar =
          own.tunes() ? std::max(pending_bar_, level_of(timed(own.step.subject))) : pending_bar_;
      consider(main, own, gain_over(bar, own));
      consider(side, own, side_gain(own));
    }

    const auto finds = [](const Prospect& own) {
      return own.step.action == Action::find_reductions;
    };
    const auto goes_before = [&](const Prospect& own) {
      return !finds(own) && own.chance >= policy_.likely_chance && fits(own);
    };
    if (std::ranges::any_of(main, goes_before)) std::erase_if(main, finds);
    // A variant beside the winner is not worth the risk of ending the sequence before its time.
    const bool has_more = std::ranges::any_of(main, [&](auto& own) { return fits(own); });
    std::ranges::copy_if(side, std::back_inserter(main), [&](const Prospect& own) {
      return !has_more || (!leader_ && own.margin >= policy_.safe_margin);
    });
    return main;
  }

  std::optional<Prospect> best_of(std::vector<Prospect> fitting) const {
    Prospect best = std::ranges::max(fitting, {}, &Prospect::rate);
    if (!best.gates()) return best;
    std::erase_if(fitting, [&](const Prospect& own) {
      return own.gates() ||
             facts_.elapsed + own.seconds + best.seconds > policy_.first_result_seconds;
    });
    return fitting.empty() ? best : std::ranges::max(fitting, {}, &Prospect::rate);
  }

  // Times are only estimates, and with nothing else to do there is nothing to lose.
  std::optional<Prospect> last_resort(std::vector<Prospect> all) const {
    if (insurance_) return std::nullopt;
    if (leader_) return leader_;
    std::erase_if(all, [&](const Prospect& own) {
      return own.step.action != Action::attempt || own.seconds > facts_.seconds_left;
    });
    if (all.empty() || !timed(facts_.winner).kind.lossless) return std::nullopt;
    return std::ranges::max(all, {}, &Prospect::rate);
  }

  const Facts& facts_;
  const Policy& policy_;
  const Schedule& schedule_;
  std::optional<Insurance> insurance_;
  double bar_;                      // the level that a new winner must beat
  double pending_bar_;              // that it should have once the best candidate so far is gated
  std::optional<Prospect> leader_;  // the next step of the candidate that promises most over it
  double spare_;                    // seconds
};

}  // namespace

Decision decide(const Facts& facts, const Policy& policy) {
  return Planner(facts, policy).decide();
}

}  // namespace burnish
