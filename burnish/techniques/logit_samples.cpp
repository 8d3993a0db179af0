#include "burnish/techniques/logit_samples.h"

#include <algorithm>
#include <cmath>

#include "burnish/generation/decoder.h"
#include "burnish/generation/scores.h"

namespace burnish {

LogitSamples::LogitSamples(const Evaluator::Runner& run, Evaluator& calls, size_t positions) {
  for (size_t seen = 0; seen < positions && calls_.size() < calls.call_count();) {
    const Tensor logits = run(calls.call(calls_.size())).at(kLogits).aligned();
    words_ = static_cast<size_t>(logits.shape().back());
    std::vector<float> chances(logits.size());
    for (size_t at = 0; at < chances.size(); at += words_, ++seen) {
      const auto row = logits.values<float>().subspan(at, words_);
      divide_scores({&chances[at], words_},
                    weigh_scores(row, greatest_score(row), kRuledOut, &chances[at]));
    }
    calls_.push_back({logits, std::move(chances)});
  }
}

size_t LogitSamples::calls_for(size_t positions) const {
  size_t count = 0;
  for (size_t seen = 0; seen < positions && count < calls_.size(); ++count)
    seen += calls_[count].chances.size() / words_;
  return count;
}

// With d the change of a logit, it is log E[exp(d)] - E[d].
double LogitSamples::divergence(size_t calls,
                                const std::function<Tensor(size_t)>& logits_of) const {
  constexpr float kLeastChance = 1e-7F;
  double sum = 0;
  double positions = 0;
  for (size_t i = 0; i < calls; ++i) {
    const auto& [expected, chances] = calls_.at(i);
    const Tensor logits = logits_of(i).reshaped(expected.shape()).aligned();
    const auto got = logits.values<float>();
    const auto want = expected.values<float>();
    for (size_t first = 0; first < got.size(); first += words_, ++positions) {
      double mass = 0;
      double mean = 0;
      double growth = 0;
      for (size_t at = first; at < first + words_; ++at) {
        if (chances[at] < kLeastChance) continue;
        const float change = got[at] - want[at];
        mass += chances[at];
        mean += static_cast<double>(chances[at]) * change;
        growth += static_cast<double>(chances[at]) * std::exp(change);
      }
      sum += std::log(growth / mass) - mean / mass;
    }
  }
  return std::isfinite(sum) ? std::max(0.0, sum / positions) : INFINITY;
}

LogitSamples::Noise LogitSamples::divergence_of_noise(std::span<const float> variances,
                                                      size_t listed) const {
  Noise sum;
  double positions = 0;
  for (const Call& call : calls_) {
    for (size_t first = 0; first < call.chances.size(); first += words_, ++positions) {
      const auto chances = std::span(call.chances).subspan(first, words_);
      std::vector<float> best(listed);
      std::ranges::partial_sort_copy(chances, best, std::greater());
      for (size_t word = 0; word < words_; ++word) {
        const double chance = chances[word];
        (chances[word] >= best.back() ? sum.listed : sum.others) +=
            chance * (1 - chance) * variances[word] / 2;
      }
    }
  }
  return {sum.listed / positions, sum.others / positions};
}

}  // namespace burnish
