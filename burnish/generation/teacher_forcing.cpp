#include "burnish/generation/teacher_forcing.h"

#include <cmath>
#include <numeric>
#include <tuple>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/rows.h"
#include "burnish/generation/scores.h"

namespace burnish {
namespace {

// A NaN in the results means that the text has ended, so a broken answer reads as this.
constexpr float kBroken = INFINITY;

std::pair<float, float> surprise_and_regret(std::span<const float> logits, int64_t token,
                                            int64_t choice) {
  if (std::max(token, choice) >= std::ssize(logits) || choice < 0) {
    throw RuntimeFailure(strf("the token {} is not among its {} logits.", token, logits.size()));
  }
  const float top = greatest_score(logits);
  const float spread = log_weight(logits, top);
  if (!std::isfinite(spread)) return {kBroken, kBroken};
  return {spread + (top - logits[token]), top - logits[choice]};
}

}  // namespace

TensorMap prompts_of(TensorMap call) {
  call.erase(kContinuation);
  call.erase(kChoices);
  return call;
}

TensorMap teacher_force(Decoder& decoder, const TensorMap& call) {
  const Shape& shape = call.at(kContinuation).shape();
  const auto length = static_cast<size_t>(shape.at(1));
  const Tokens tokens = call.at(kContinuation).to_ints();
  const Tokens choices = call.at(kChoices).to_ints();
  std::vector<float> surprise(tokens.size(), NAN);
  std::vector<float> regret(tokens.size(), NAN);

  std::vector<size_t> going(row_count(call.at(kContinuation)));  // the rows that the decoder has
  std::iota(going.begin(), going.end(), 0);
  std::vector<size_t> parents;
  Tokens fed;
  for (size_t step = 0; step < length && !going.empty(); ++step) {
    const Tensor logits =
        step == 0 ? decoder.begin(prompts_of(call)) : decoder.advance(parents, fed);
    const size_t words = logits.size() / going.size();
    parents.clear();
    fed.clear();
    for (size_t i = 0; i < going.size(); ++i) {
      const size_t at = going[i] * length + step;
      if (tokens[at] < 0) continue;
      std::tie(surprise[at], regret[at]) = surprise_and_regret(
          logits.values<float>().subspan(i * words, words), tokens[at], choices[at]);
      if (step + 1 == length || tokens[at + 1] < 0) continue;
      going[parents.size()] = going[i];
      parents.push_back(i);
      fed.push_back(tokens[at]);
    }
    going.resize(parents.size());
  }
  return {{kSurprise, Tensor::of<float>(shape, surprise)},
          {kRegret, Tensor::of<float>(shape, regret)}};
}

}  // namespace burnish
