#include "burnish/measure/race.h"

#include <numeric>

#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

// Two processes that run the same model differ steadily by about this much, through the layout of
// their memory. No interval over rounds can see that.
constexpr double kLeastGain = 1.02;

}  // namespace

std::vector<Laps> race(const std::vector<Burst>& contenders, size_t rounds, size_t calls_per_burst,
                       Random& random, Watch& watch, const std::string& step) {
  std::vector<Laps> laps(contenders.size());
  std::vector<size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  watch.each(step, rounds, [&](size_t round) {
    random.shuffle(order);
    for (size_t i : order)
      laps[i].push_back(contenders[i](round * calls_per_burst, calls_per_burst));
  });
  return laps;
}

Estimate speedup(const Laps& base, const Laps& other) {
  std::vector<double> ratios;
  for (size_t i = 0; i < base.size(); ++i) ratios.push_back(base[i] / other[i]);
  return median_with_interval(std::move(ratios));
}

bool is_gain(const Estimate& speedup) { return speedup.low > 1 && speedup.value >= kLeastGain; }

}  // namespace burnish
