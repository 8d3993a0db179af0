#include "burnish/measure/text.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/runtime/decoder.h"

namespace burnish {
namespace {

// A token this far behind adds nothing that float32 could hold.
constexpr float kNegligible = -25;
// A NaN in the results means that the text has ended, so a broken answer reads as this.
constexpr float kBroken = INFINITY;

Tensor with_column(const Tensor& matrix, const std::vector<int64_t>& column) {
  const auto values = matrix.values<int64_t>();
  const auto length = static_cast<size_t>(matrix.shape()[1]);
  std::vector<int64_t> longer;
  for (size_t row = 0; row < column.size(); ++row) {
    std::ranges::copy(values.subspan(row * length, length), std::back_inserter(longer));
    longer.push_back(column[row]);
  }
  return Tensor::of<int64_t>({std::ssize(column), matrix.shape()[1] + 1}, longer);
}

// The surprise and the regret.
std::pair<float, float> score(std::span<const float> logits, int64_t token, int64_t choice) {
  if (std::max(token, choice) >= std::ssize(logits) || choice < 0) {
    throw RuntimeFailure(strf("the token {} is not among its {} logits.", token, logits.size()));
  }
  const float top = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) {
    if (!(logit - top < kNegligible)) sum += std::exp(logit - top);
  }
  if (!std::isfinite(sum)) return {kBroken, kBroken};
  return {static_cast<float>(std::log(sum)) + (top - logits[token]), top - logits[choice]};
}

class PerplexityMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    const auto got = output.to_doubles();
    const auto want = expected.to_doubles();
    Loss loss{0, 0};
    for (size_t i = 0; i < want.size(); ++i) {
      if (std::isfinite(want[i])) loss = {loss.value + got[i] - want[i], loss.weight + 1};
    }
    losses_.push_back(loss);
  }

  Reading read(double /*budget*/, size_t fresh) const override {
    const auto seen = static_cast<double>(losses_.size());
    Loss worst{0, 0};
    for (const Loss& loss : losses_) {
      worst = {std::max(worst.value, kUnseenFactor * loss.value),
               worst.weight + loss.weight / seen};
    }
    const Estimate nats = bounded_ratio(losses_, worst);
    Reading reading{{std::expm1(nats.value), std::expm1(nats.low), std::expm1(nats.high)}};
    const Estimate& rise = reading.drop;
    // The noise of single tokens is most of the interval, and falls with their number.
    const double narrowing = std::min(1.0, std::sqrt(seen / static_cast<double>(fresh)));
    reading.forecast = {rise.value + narrowing * (rise.high - rise.value),
                        (rise.high - rise.low) / 2.5};
    reading.distance = std::max(0.0, rise.value);
    return reading;
  }

 private:
  std::vector<Loss> losses_;
};

class RegretMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    const auto got = output.to_doubles();
    const auto want = expected.to_doubles();
    for (size_t i = 0; i < want.size(); ++i) changed_ += got[i] > want[i] ? 1 : 0;
  }

  Reading read(double /*budget*/, size_t /*fresh*/) const override {
    return {.changed_answers = changed_};
  }

 private:
  size_t changed_ = 0;
};

}  // namespace

TensorMap teacher_force(Session& decoder, const TensorMap& call) {
  TensorMap sequences = call;
  sequences.erase(kContinuation);
  sequences.erase(kChoices);
  const Shape& shape = call.at(kContinuation).shape();
  const auto rows = static_cast<size_t>(shape.at(0));
  const auto length = static_cast<size_t>(shape.at(1));
  const auto tokens = call.at(kContinuation).to_ints();
  const auto choices = call.at(kChoices).to_ints();
  std::vector<float> surprise(tokens.size(), NAN);
  std::vector<float> regret(tokens.size(), NAN);

  for (size_t step = 0; step < length; ++step) {
    std::vector<int64_t> next(rows);
    for (size_t row = 0; row < rows; ++row) next[row] = tokens[row * length + step];
    if (std::ranges::max(next) < 0) break;
    const Tensor logits = decoder.run(sequences).at(kLogits);
    const size_t words = logits.size() / rows;
    for (size_t row = 0, at = step; row < rows; ++row, at += length) {
      if (next[row] >= 0) {
        std::tie(surprise[at], regret[at]) =
            score(logits.values<float>().subspan(row * words, words), next[row], choices[at]);
      }
      next[row] = std::max<int64_t>(next[row], 0);
    }
    const bool encodes = sequences.contains(kDecoderTokens);
    Tensor& growing = sequences.at(encodes ? kDecoderTokens : kTokens);
    growing = with_column(growing, next);
    if (!encodes) sequences[kMask] = with_column(sequences[kMask], std::vector<int64_t>(rows, 1));
  }
  return {{kSurprise, Tensor::of<float>(shape, surprise)},
          {kRegret, Tensor::of<float>(shape, regret)}};
}

std::unique_ptr<Meter> perplexity_meter() { return std::make_unique<PerplexityMeter>(); }
std::unique_ptr<Meter> regret_meter() { return std::make_unique<RegretMeter>(); }

}  // namespace burnish
