#pragma once

#include <functional>
#include <vector>

#include "burnish/base/random.h"
#include "burnish/measure/evidence.h"
#include "burnish/measure/watch.h"

namespace burnish {

// Times `count` calls from the staged call `first` on, leaves the processor free, and returns the
// seconds per call. It returns NaN once the contender has failed.
using Burst = std::function<double(size_t first, size_t count)>;

// Seconds per call, by round.
using Laps = std::vector<double>;

// In each round every contender runs the same calls, in a new random order. With `until_settled`,
// the race ends once it is clear whether the last contender gains on the one before it.
std::vector<Laps> race(const std::vector<Burst>& contenders, size_t rounds, size_t calls_per_burst,
                       Random& random, Watch& watch, const std::string& step,
                       bool until_settled = false);

// How many times faster than `base` the other is: the median of the paired ratios.
Estimate speedup(const Laps& base, const Laps& other);

// Whether the paired ratios scatter too widely for their median to be trusted.
bool is_erratic(const Laps& base, const Laps& other);

// Whether a speed-up is more than a tie.
bool is_gain(const Estimate& speedup);

}  // namespace burnish
