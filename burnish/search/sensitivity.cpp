#include "burnish/search/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"

namespace burnish {
namespace {

constexpr size_t kRangeCalls = 48;
constexpr double kMostLayerCalls = 24;
constexpr double kLeastLayerCalls = 8;
constexpr double kShareOfTime = 0.25;
constexpr double kLoadBytesPerSecond = 2e8;
constexpr double kBroken = 1e6;

}  // namespace

Sensitivity::Sensitivity(Arena& arena, Quantizer& quantizer)
    : arena_(arena), quantizer_(quantizer), writer_(scratch_.path()) {}

double Sensitivity::distance(const QuantizePlan& plan, size_t calls) {
  const Course& course = arena_.course();
  Exam exam{course.steering.calls};
  exam.calls.resize(std::min(calls, exam.calls.size()));
  try {
    const auto session = arena_.job().runtimes.front()->prepare(
        writer_.write(quantizer_.quantize(plan)), course.settings);
    const Judgement judgement = course.gate->judge(*session, exam, false, "");
    return judgement.broken ? kBroken : std::min(judgement.distance, kBroken);
  } catch (const RuntimeFailure&) {
    return kBroken;
  }
}

RangeRule Sensitivity::best_range_rule(QuantizePlan plan) {
  if (std::ranges::count(plan.layers, Precision::static_int8) == 0) return plan.ranges;
  const std::vector rules = {RangeRule::least_error, RangeRule::mean_extremes, RangeRule::extremes};
  std::vector<double> distances;
  arena_.job().watch.each("Choosing ranges", rules.size(), [&](size_t i) {
    plan.ranges = rules[i];
    distances.push_back(distance(plan, kRangeCalls));
  });
  return rules[static_cast<size_t>(std::ranges::min_element(distances) - distances.begin())];
}

std::vector<double> Sensitivity::by_layer(const QuantizePlan& plan) {
  std::vector<size_t> layers;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    if (plan.layers[i] != Precision::f32) layers.push_back(i);
  }
  Watch& watch = arena_.job().watch;
  const auto count = static_cast<double>(layers.size());
  const double seconds = kShareOfTime * watch.remaining();
  const double load = 0.1 + static_cast<double>(arena_.row(kBaseline).bytes) / kLoadBytesPerSecond;
  const double call = arena_.call_seconds();
  const double calls =
      std::clamp((seconds / count - load) / call, kLeastLayerCalls, kMostLayerCalls);
  const auto groups =
      static_cast<size_t>(std::clamp(seconds / (load + calls * call), std::min(count, 4.0), count));

  std::vector<double> damage(plan.layers.size());
  watch.each("Finding the layers that lose most", groups, [&](size_t group) {
    const size_t first = group * layers.size() / groups;
    const auto members =
        std::span(layers).subspan(first, (group + 1) * layers.size() / groups - first);
    QuantizePlan alone = plan;
    std::ranges::fill(alone.layers, Precision::f32);
    for (size_t i : members) alone.layers[i] = plan.layers[i];
    const double share =
        distance(alone, static_cast<size_t>(calls)) / static_cast<double>(members.size());
    for (size_t i : members) damage[i] = share;
  });
  return damage;
}

}  // namespace burnish
