#include "burnish/measure/race.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

// Two processes that run the same model differ steadily by about this much, through the layout of
// their memory. No interval over rounds can see that.
constexpr double kLeastGain = 1.02;
// Of the upper quartile of the ratios over the lower.
constexpr double kMostScatter = 1.6;
// A race is looked at after every round, so a lead must be far clearer than at its end.
constexpr size_t kLeastSettlingRounds = 11;
constexpr double kSettledLead = 1.1;

std::vector<double> ratios_of(const Laps& base, const Laps& other) {
  std::vector<double> ratios;
  for (size_t i = 0; i < base.size(); ++i) ratios.push_back(base[i] / other[i]);
  return ratios;
}

bool is_settled(const Laps& base, const Laps& other) {
  if (std::isnan(base.back() + other.back())) return true;
  const Estimate lead = speedup(base, other);
  return lead.low > kSettledLead || lead.high < kLeastGain;
}

}  // namespace

std::vector<Laps> race(const std::vector<Burst>& contenders, size_t rounds, size_t calls_per_burst,
                       Random& random, Watch& watch, const std::string& step, bool until_settled) {
  std::vector<Laps> laps(contenders.size());
  std::vector<size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  watch.each(step, rounds, [&](size_t round) {
    if (until_settled && round >= kLeastSettlingRounds && is_settled(laps.end()[-2], laps.back()))
      return;
    random.shuffle(order);
    for (size_t i : order)
      laps[i].push_back(contenders[i](round * calls_per_burst, calls_per_burst));
  });
  return laps;
}

Estimate speedup(const Laps& base, const Laps& other) {
  return median_with_interval(ratios_of(base, other));
}

bool is_erratic(const Laps& base, const Laps& other) {
  std::vector<double> ratios = ratios_of(base, other);
  std::ranges::sort(ratios);
  const size_t quarter = (ratios.size() + 1) / 4;
  return ratios[ratios.size() - 1 - quarter] > kMostScatter * ratios[quarter];
}

bool is_gain(const Estimate& speedup) { return speedup.low > 1 && speedup.value >= kLeastGain; }

}  // namespace burnish
