#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/search/policy/schedule.h"

// All that the search's policy knows, as plain values.

namespace burnish {

enum class Action {
  // The subject is an attempt: a technique, or none, in a runtime at a precision.
  attempt,  // build it, check it on a few calls and time it roughly
  // The subject is a candidate.
  appraise,         // estimate its drop on the calibration set
  fix_shapes,       // try it compiled for the samples' shapes
  halve_threads,    // try it with fewer threads
  change_layout,    // try it with the layout `part`
  remedy,           // look for a version that loses less at the same speed
  spare_layers,     // try it with the layers that lose most in float
  find_reductions,  // see which techniques could change its structure
  measure,          // find what the technique `part` would save and lose
  reduce,           // build the version that should have the margin `part` of the policy's aims
  challenge,        // race it against the winner, and gate it if it is better
  keep_beside,      // gate it as a variant beside the winner
};

struct Step {
  Action action = Action::attempt;
  size_t subject = 0;
  size_t part = 0;

  bool operator==(const Step&) const = default;
};

// What a candidate shares with the attempt that it comes from.
struct Kind {
  std::string runtime;
  bool lossless = true;
  double usual_gain = 1;  // that its techniques and its runtime give, before anything is measured
  // The merit above which it has a place in the package beside the winner; zero if it has none.
  double side_bar = 0;
};

// A candidate that has been timed, and is not known to be wrong.
struct Timed {
  size_t id = 0;
  Kind kind;
  double merit = 1;  // how many times better than the source it is at the goal
  double noise = 0;  // the standard deviation of the merit's logarithm
  double call_seconds = 0;
  int threads = 1;
  bool verified = false;
  bool may_challenge = false;
  // Of a lossy one, once it is appraised: by how many standard deviations the gate's bound should
  // be within the budget. At 0 the odds are even.
  std::optional<double> margin;
  double structure_margin = 0;  // the same, if its errors were priced as a change of structure
};

// A step that is possible, beyond appraising and gating.
struct Proposal {
  Step step;
  Kind kind;           // of an attempt
  double gain = 1;     // over its subject, as its technique foretells it
  double seconds = 0;  // of its technique's own work
};

struct Facts {
  double elapsed = 0;
  double seconds_left = 0;
  Schedule schedule;
  bool gate_is_open = true;  // for lossy candidates
  size_t winner = 0;
  bool winner_may_stay = true;  // it is on a runtime that may win, and within any latency limit
  std::vector<Timed> candidates;
  std::vector<Proposal> proposals;
};

}  // namespace burnish
