#include "burnish/measure/text.h"

#include <algorithm>
#include <cmath>

#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

Estimate bounded_nats(const std::vector<Loss>& losses, double risk) {
  Loss worst{0, 0};
  for (const Loss& loss : losses) {
    worst = {std::max(worst.value, kUnseenFactor * loss.value),
             worst.weight + loss.weight / static_cast<double>(losses.size())};
  }
  return bounded_ratio(losses, worst, risk);
}

// The steadied rise is far less noisy, unless the source drew a token that it thought very
// unlikely. So on drawn text both bound the same mean, each at half the risk, and the tighter one
// counts.
class PerplexityMeter final : public Meter {
 public:
  explicit PerplexityMeter(bool drawn) : drawn_(drawn) {}

  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    const auto got = output.to_doubles();
    const auto want = expected.to_doubles();
    Loss& plain = plain_.emplace_back(Loss{0, 0});
    Loss& steadied = steadied_.emplace_back(Loss{0, 0});
    for (size_t i = 0; i < want.size(); ++i) {
      if (!std::isfinite(want[i])) continue;
      const double rise = got[i] - want[i];
      plain = {plain.value + rise, plain.weight + 1};
      steadied = {steadied.value + steadied_rise(rise), plain.weight};
    }
  }

  Reading read(double /*budget*/, size_t fresh) const override {
    const auto seen = static_cast<double>(plain_.size());
    Estimate nats = bounded_nats(plain_, drawn_ ? kRisk / 2 : kRisk);
    if (drawn_)
      nats = std::ranges::min(nats, bounded_nats(steadied_, kRisk / 2), {}, &Estimate::high);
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
  bool drawn_;
  std::vector<Loss> plain_;
  std::vector<Loss> steadied_;
};

class RegretMeter final : public Meter {
 public:
  void add(const Tensor& output, const Tensor& expected, const std::vector<int64_t>&) override {
    const auto got = output.to_doubles();
    const auto want = expected.to_doubles();
    for (size_t i = 0; i < want.size(); ++i) changed_ += got[i] > want[i] ? 1 : 0;
    tokens_ += want.size();
  }

  Reading read(double /*budget*/, size_t /*fresh*/) const override {
    return {.changed_answers = changed_, .answers = tokens_};
  }

 private:
  size_t changed_ = 0;
  size_t tokens_ = 0;
};

}  // namespace

std::unique_ptr<Meter> perplexity_meter(bool drawn) {
  return std::make_unique<PerplexityMeter>(drawn);
}
std::unique_ptr<Meter> regret_meter() { return std::make_unique<RegretMeter>(); }

}  // namespace burnish
