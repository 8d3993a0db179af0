#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "burnish/search/arena.h"

namespace burnish {

// A lossy candidate that has been judged on the steering samples, and timed.
struct Contender {
  Id id = 0;
  double bound = 0;  // the gate's upper bound, as forecast
  // How many standard deviations that is within the budget. At 0, the odds are even.
  double margin = 0;
  std::string objection;  // the reason, should the margin be hopeless
  // Called before the gate. It may take the candidate out of the running.
  std::function<void(Id)> inspect;
};

inline constexpr double kSafeMargin = 2.2;
inline constexpr double kHopelessMargin = -1.5;

// Nothing if the candidate is broken.
std::optional<Contender> steer(Arena& arena, Id id);

// Those that may pass and may be the fastest to, from the safest to the boldest. The others lose.
std::vector<Contender> pick_finalists(Arena& arena, std::vector<Contender> contenders);

// Gates them in that order and stops at the first that fails, so the chance that any bad one
// passes is no more than it is for one alone.
void hold_final(Arena& arena, const std::vector<Contender>& finalists);

}  // namespace burnish
