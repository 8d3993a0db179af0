#include "burnish/measure/contention.h"

#include <ctime>

#include "burnish/measure/watch.h"
#include "burnish/runtime/runtime.h"

namespace burnish {
namespace {

// Several of the scheduler's time slices.
constexpr double kSpinSeconds = 0.025;

}  // namespace

// The whole process's time counts, so a framework's threads that still spin are no other work.
double free_share_of_cores(int threads) {
  const std::clock_t used = std::clock();
  const double start = steady_seconds();
  as_callers(static_cast<size_t>(threads), [&](size_t) {
    while (steady_seconds() < start + kSpinSeconds) {
    }
  });
  return static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC / threads /
         (steady_seconds() - start);
}

}  // namespace burnish
