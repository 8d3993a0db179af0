#pragma once

#include <vector>

#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// A source gets more time for so many samples than for more.
inline constexpr size_t kUsualSamples = 1000;

// All of them, with those of a group side by side.
std::vector<size_t> shuffled_samples(const Dataset& data, uint64_t seed);

// The samples that a lossy winner usually needs, if there are enough. Else zero. `needed` is as
// below.
double roomy_samples(const Job& job, size_t needed);
// Raises a limit that is kFittedTimeLimit, so that so many seconds are left.
void fit_time_limit(const Job& job, double seconds_left, Result& result);

// Fills in the result's calibration and held-out samples, from the first of `order`: as many as the
// source, at so many seconds for each, has time for. With a budget, copies count once.
// `needed` is the least number of held-out samples that could show the budget held.
void split_samples(const Job& job, const std::vector<size_t>& order, bool calibrates,
                   double sample_seconds, size_t needed, Result& result);

// The samples that leave so many held out.
size_t samples_for(size_t held_out);

}  // namespace burnish
