#pragma once

#include <array>
#include <optional>
#include <vector>

#include "burnish/search/policy/facts.h"

namespace burnish {

// Every constant by which a search chooses. A gain is the expected rise of the merit's logarithm,
// so 0.01 is about 1%. A spread is a standard deviation in the same unit.
struct Policy {
  // A step must promise this much, and at least that much for each time limit's worth of seconds.
  double least_gain = 0.005;
  double least_gain_per_limit = 0.1;
  double shortest_limit = 600;  // a shorter time limit counts as this one there
  // A gate waits for the steps that only inform, as long as it then still ends by this time.
  double first_result_seconds = 45;

  double lossless_bonus = 1.03;    // a tie goes to the more faithful candidate
  double side_weight = 0.05;       // of a variant beside the winner
  double least_side_gain = 0.001;  // so weighted

  // An attempt should be as much above or below its usual gain as the nearest that was timed.
  double same_runtime_spread = 0.2;
  double other_runtime_spread = 0.35;
  double unappraised_chance = 0.7;  // that a lossy candidate passes the gate

  double fixed_shapes_spread = 0.08;
  double layout_spread = 0.03;
  double threads_spread = 0.12;
  // Half the threads usually give this much of the speed, once each has so much work in a call.
  double half_threads_speed = 0.7;
  double thread_seconds = 1e-3;

  // With this margin a candidate needs no safer one before it. Below that one it is never gated.
  double safe_margin = 2.2;
  double hopeless_margin = -1.5;
  double remedy_chance = 0.5;
  double sparing_chance = 0.6;
  double spared_gain_share = 0.85;  // of its gain over the source, that float layers leave it

  // A change of structure starts once no step is left that has at least this chance.
  double likely_chance = 0.5;
  double usual_reduction_gain = 1.15;
  double reduction_spread = 0.05;
  double least_reduction_margin = 0.5;  // that even a small one uses up
  double least_room = 0.2;       // the share of that gain which a margin near zero still allows
  double measuring_share = 0.4;  // of the spare time
  double least_measured_share = 0.25;   // of the time that a technique wants
  double foretold_speed_share = 0.975;  // of a reduced version's, that it usually reaches
  double foretold_spread = 0.01;
  std::array<double, 5> aims = {2.1, 1.3, 0.5, -0.3, -1.1};  // the margins that they are built for
};

// Whether it looks for the same answers at a higher speed.
constexpr bool is_tuning(Action action) {
  return action == Action::fix_shapes || action == Action::halve_threads ||
         action == Action::change_layout;
}

struct Decision {
  std::optional<Step> step;          // none ends the search
  double seconds = 0;                // that a step which fits itself to the time may plan with
  std::vector<Action> unaffordable;  // at the end: what was promising, but would take too long
};

// The step that promises the most gain a second, among those that leave time for the gate.
// Lossy candidates are gated as one sequence that its first failure ends, so a risky one waits for
// the safer ones that are worth their time.
Decision decide(const Facts& facts, const Policy& policy);

}  // namespace burnish
