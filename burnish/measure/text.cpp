#include "burnish/measure/text.h"

#include <algorithm>
#include <cmath>

#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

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

std::unique_ptr<Meter> perplexity_meter(bool /*drawn*/) {
  return std::make_unique<PerplexityMeter>();
}
std::unique_ptr<Meter> regret_meter() { return std::make_unique<RegretMeter>(); }

}  // namespace burnish
