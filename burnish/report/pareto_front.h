#pragma once

#include <cstddef>
#include <vector>

#include "burnish/search/result.h"

// What another budget would buy.

namespace burnish {

// What the goal makes small: a call's milliseconds, a sample's, or bytes. NaN if not measured.
double goal_cost(const Result& result, const Candidate& candidate);

// The best lossless candidate, then those with a measured drop that none beats on both drop and
// cost, from the safest to the best. Left out are those that no budget would let win.
std::vector<size_t> front_of(const Result& result);

}  // namespace burnish
