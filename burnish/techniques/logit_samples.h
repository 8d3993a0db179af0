#pragma once

#include <span>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// A float step's next-token distributions on the first calibration calls, to compare others with.
class LogitSamples {
 public:
  // Of each call's positions, so many of the last count.
  static constexpr int64_t kPositions = 32;

  // `run` is of the step with those positions. It takes calls until it has seen `positions`.
  LogitSamples(const Evaluator::Runner& run, Evaluator& calls, size_t positions);

  size_t words() const { return words_; }
  // The first calls that have so many positions, or all.
  size_t calls_for(size_t positions) const;
  // The mean Kullback-Leibler divergence on the first calls, which is the expected rise of the
  // logarithm of the perplexity. `logits_of` is given a call's number.
  double divergence(size_t calls, const std::function<Tensor(size_t)>& logits_of) const;

  struct Noise {
    double listed = 0;
    double others = 0;
  };
  // The divergence from noise with these variances in the words' logits: of the noise in so many
  // likeliest words at each position, and of that in the rest.
  Noise divergence_of_noise(std::span<const float> variances, size_t listed) const;

 private:
  struct Call {
    Tensor logits;
    std::vector<float> chances;
  };

  std::vector<Call> calls_;
  size_t words_ = 0;
};

}  // namespace burnish
