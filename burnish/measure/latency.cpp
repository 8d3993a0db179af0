#include "burnish/measure/latency.h"

#include <algorithm>
#include <numeric>

namespace burnish {
namespace {

constexpr size_t kMostCalls = 200;

}  // namespace

Latency latency_of(size_t batch, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const size_t calls = seconds.size();
  const auto nearest_rank = [&](size_t percent) { return seconds[(calls * percent - 1) / 100]; };
  Latency latency{batch, calls, nearest_rank(50)};
  if (calls >= 10) latency.p90 = nearest_rank(90);
  if (calls >= 100) latency.p99 = nearest_rank(99);
  latency.samples_per_second =
      static_cast<double>(batch * calls) / std::accumulate(seconds.begin(), seconds.end(), 0.0);
  return latency;
}

Latency measure_latency(Session& session, size_t batch, double seconds, const Watch& watch,
                        size_t least_calls) {
  std::vector<double> laps;
  double spent = 0;
  while (laps.size() < least_calls || (spent < seconds && laps.size() < kMostCalls)) {
    watch.check();
    // Each comes after a call that is not timed.
    spent += 2 * laps.emplace_back(session.time(laps.size(), 1));
  }
  session.pause();
  Latency latency = latency_of(batch, std::move(laps));
  latency.samples_per_second *= static_cast<double>(session.streams());
  return latency;
}

}  // namespace burnish
