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
  double distance = 0;  // the metric's smooth measure of its damage
  Calls calls;          // some that it was steered on, and its outputs there
  std::vector<TensorMap> outputs;
  std::string objection;  // the reason, should the margin be hopeless
  // Called before the gate. It may take the candidate out of the running.
  std::function<void(Id)> inspect;
};

inline constexpr double kSafeMargin = 2.2;
inline constexpr double kHopelessMargin = -1.5;

// Short races cannot tell apart speeds that are closer than this.
inline constexpr double kRoughness = 1.1;

// Whether there is a budget, and samples that could show it held. A note says what is lacking.
bool allows_lossy(Arena& arena);

double margin_of(const Forecast& forecast, double budget);

// The steering exam, or as much of it as the candidate has time for.
Exam steering_exam(Arena& arena, Id id);

// Fills in what the steering samples, or these of them, tell. Nothing if the candidate is broken.
std::optional<Contender> steer(Arena& arena, Contender contender);
std::optional<Contender> steer(Arena& arena, Contender contender, const Exam& exam);

// Those that may pass and may be the fastest to, from the safest to the boldest. The others lose.
std::vector<Contender> pick_finalists(Arena& arena, std::vector<Contender> contenders);

// Gates those that are faster than the winner so far, in that order, until the held-out gate
// closes.
void hold_final(Arena& arena, const std::vector<Contender>& finalists);

}  // namespace burnish
