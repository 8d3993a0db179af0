#pragma once

#include <optional>
#include <vector>

#include "burnish/measure/watch.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// Single calls at one batch size, in seconds. A percentile needs enough calls to have one beyond.
struct Latency {
  size_t batch = 1;
  size_t calls = 0;
  double p50 = 0;
  std::optional<double> p90;
  std::optional<double> p99;
  double samples_per_second = 0;
};

Latency latency_of(size_t batch, std::vector<double> seconds);

// Times the session's staged calls one by one with every stream busy, for about that long, and
// leaves it paused.
Latency measure_latency(Session& session, size_t batch, double seconds, const Watch& watch,
                        size_t least_calls = 3);

}  // namespace burnish
