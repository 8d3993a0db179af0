#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "burnish/runtime/json.h"

// What another budget would buy. These read a report, and throw Json::exception for a damaged one.

namespace burnish {

// "latency", "throughput" or "size".
std::string goal_of(const Json& report);

// What the goal makes small: a call's milliseconds, a sample's, or bytes. NaN if not measured.
double goal_cost(const Json& report, const Json& candidate);

// The best lossless candidate, then those with a measured drop that none beats on both drop and
// cost, from the safest to the best. Left out are those that no budget would let win.
std::vector<size_t> front_of(const Json& report);

}  // namespace burnish
