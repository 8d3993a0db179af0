#include "burnish/search/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/search/pace.h"

namespace burnish {
namespace {

constexpr size_t kPlanCalls = 48;
constexpr double kMostLayerCalls = 24;
constexpr double kLeastLayerCalls = 8;
constexpr double kSensitivityShare = 0.15;
constexpr double kLoadBytesPerSecond = 2e8;
constexpr double kBroken = 1e6;

// Calibration and the refinements take the first ones.
Calls last_calls(const Arena& arena, size_t count) {
  const Calls& calls = arena.course().steering.calls;
  return {calls.end() - static_cast<ptrdiff_t>(std::min(count, calls.size())), calls.end()};
}

}  // namespace

double Sensitivity::distance(Quantizer& quantizer, const QuantizePlan& plan) {
  return distance(quantizer, plan, last_calls(arena_, kPlanCalls));
}

double Sensitivity::distance(Quantizer& quantizer, QuantizePlan plan, const Calls& calls) {
  const Course& course = arena_.course();
  const Exam exam{calls};
  plan.as_convolutions = false;
  try {
    const auto session = arena_.job().reference->prepare(
        writer_.write(lowered(quantizer.quantize(plan))), course.settings);
    const Judgement judgement = course.gate->judge(*session, exam, false, "");
    return judgement.broken ? kBroken : std::min(judgement.distance, kBroken);
  } catch (const DiskFull&) {
    throw;
  } catch (const RuntimeFailure&) {
    return kBroken;
  }
}

RangeRule Sensitivity::best_range_rule(Quantizer& quantizer, QuantizePlan plan) {
  if (std::ranges::count(plan.layers, Precision::static_int8) == 0) return plan.ranges;
  const std::vector rules = {RangeRule::least_error, RangeRule::mean_extremes, RangeRule::extremes};
  std::vector<double> distances;
  arena_.job().watch.each("Choosing ranges", rules.size(), [&](size_t i) {
    plan.ranges = rules[i];
    distances.push_back(distance(quantizer, plan));
  });
  return rules[static_cast<size_t>(std::ranges::min_element(distances) - distances.begin())];
}

std::vector<double> Sensitivity::by_layer(Quantizer& quantizer, const QuantizePlan& plan) {
  std::vector<size_t> layers;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    if (plan.layers[i] != Precision::f32) layers.push_back(i);
  }
  Watch& watch = arena_.job().watch;
  const auto count = static_cast<double>(layers.size());
  const double seconds = kSensitivityShare * watch.remaining();
  const double load = 0.1 + static_cast<double>(arena_.row(kBaseline).bytes) / kLoadBytesPerSecond;
  const double call = float_seconds(arena_);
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
        distance(quantizer, alone, last_calls(arena_, static_cast<size_t>(calls))) /
        static_cast<double>(members.size());
    for (size_t i : members) damage[i] = share;
  });
  return damage;
}

}  // namespace burnish
