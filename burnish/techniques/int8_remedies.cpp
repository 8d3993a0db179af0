#include "burnish/techniques/int8_remedies.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

constexpr size_t kPlanCalls = 48;
constexpr double kBroken = 1e6;
constexpr double kMostLayerCalls = 24;
constexpr double kLeastLayerCalls = 8;
constexpr double kLayersShareOfTime = 0.15;

// A remedy is kept if the damage falls to this share.
constexpr double kRealGain = 0.9;
// The worst layers are those that together do this share of the damage.
constexpr double kWorstShare = 0.85;
constexpr size_t kMostWorst = 24;
// A remedy's calls are planned for this share of the time limit, and it is left out if they would
// take more than the other share of the time that it was given.
constexpr double kPlannedShareOfTime = 0.03;
constexpr double kRemedyShareOfTime = 0.1;
constexpr double kLeastRemedyCalls = 24;
constexpr double kMostRemedyCalls = 128;
// To load a stretch of the model and solve for it.
constexpr double kLayerSeconds = 0.15;

// Measures the damage of int8 plans.
class PlanMeter {
 public:
  PlanMeter(Study& study, const Int8Version& version)
      : study_(study), runtime_(*version.runtime), writer_(scratch_.path()) {}

  // On the last calls, since calibration and the remedies take the first.
  double damage(Quantizer& quantizer, QuantizePlan plan, size_t calls = kPlanCalls) {
    const auto last = std::span(study_.calls).last(std::min(calls, study_.calls.size()));
    plan.as_convolutions = false;
    try {
      const auto session =
          runtime_.prepare(writer_.write(lowered(quantizer.quantize(plan))), {study_.threads});
      const Judgement judgement =
          study_.gate.judge(*session, {{last.begin(), last.end()}}, false, "");
      return judgement.broken ? kBroken : std::min(judgement.distance, kBroken);
    } catch (const RuntimeFailure& failure) {
      excuse(failure);
      return kBroken;
    }
  }

 private:
  Study& study_;
  Runtime& runtime_;
  ScratchFolder scratch_;
  SharedWeightsWriter writer_;
};

std::vector<size_t> integer_layers(const QuantizePlan& plan) {
  std::vector<size_t> layers = run_of(0, plan.layers.size());
  std::erase_if(layers, [&](size_t i) { return plan.layers[i] == Precision::f32; });
  return layers;
}

class Refiner {
 public:
  Refiner(Study& study, Int8Version& version, double seconds)
      : study_(study),
        version_(version),
        seconds_(seconds),
        meter_(study, version),
        damage_(meter_.damage(*version.quantizer, version.plan)) {}

  bool compensate_rounding() {
    const std::vector<size_t> layers = worst_layers();
    return fit("Rounding the weights again", layers, 1,
               [&](Quantizer& own, size_t calls, const auto& after) {
                 own.compensate_rounding(layers, *study_.evaluator, calls, after);
               });
  }

  bool make_worst_dynamic() {
    std::vector<size_t> layers = worst_layers();
    std::erase_if(layers, [&](size_t i) {
      return layer(i).is_conv || version_.plan.layers[i] != Precision::static_int8;
    });
    QuantizePlan plan = version_.plan;
    for (size_t i : layers) plan.layers[i] = Precision::dynamic_int8;
    return !layers.empty() && adopt(version_.quantizer, plan, layers);
  }

  bool correct_biases() {
    std::vector<size_t> layers = integer_layers(version_.plan);
    std::erase_if(layers, [&](size_t i) { return layer(i).is_recurrent; });
    return fit("Correcting the biases", layers, 4,
               [&](Quantizer& own, size_t calls, const auto& after) {
                 own.correct_biases(version_.plan, *study_.evaluator, calls, after);
               });
  }

 private:
  const Layer& layer(size_t i) const { return version_.quantizer->layers()[i]; }
  double summed_damage() const {
    return std::reduce(version_.damage.begin(), version_.damage.end());
  }

  std::vector<size_t> worst_layers() const {
    const std::vector<double>& damage = version_.damage;
    std::vector<size_t> order = run_of(0, damage.size());
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return damage[i]; });
    double left = kWorstShare * summed_damage();
    size_t count = 0;
    while (count < std::min(kMostWorst, order.size()) && left > 0) left -= damage[order[count++]];
    order.resize(count);
    return order;
  }

  // Keeps the trial if it does less damage, which is then taken off these layers.
  bool adopt(std::shared_ptr<Quantizer> trial, const QuantizePlan& plan,
             const std::vector<size_t>& layers) {
    const double damage = meter_.damage(*trial, plan);
    if (!(damage < kRealGain * damage_)) return false;
    double own = 0;
    for (size_t i : layers) own += version_.damage[i];
    const double kept = std::max(0.1, 1 - (1 - damage / damage_) * summed_damage() / own);
    for (size_t i : layers) version_.damage[i] *= kept;
    damage_ = damage;
    version_.quantizer = std::move(trial);
    version_.plan = plan;
    return true;
  }

  // A remedy that makes so many passes over the calibration calls.
  bool fit(const std::string& step, const std::vector<size_t>& layers, double passes,
           const std::function<void(Quantizer&, size_t, const std::function<void()>&)>& remedy) {
    if (layers.empty() || !study_.may_fit) return false;
    const double calls =
        std::clamp(study_.planned_calls(version_.quantizer->layers(), kPlannedShareOfTime) / passes,
                   kLeastRemedyCalls, kMostRemedyCalls);
    if (passes * calls * study_.call_seconds + kLayerSeconds * static_cast<double>(layers.size()) >
        kRemedyShareOfTime * seconds_) {
      study_.lacks_time_to("refine int8 in every way");
      return false;
    }
    const auto trial = std::make_shared<Quantizer>(*version_.quantizer);
    size_t done = 0;
    try {
      study_.watch.show(step, done, layers.size());
      remedy(*trial, std::min(static_cast<size_t>(calls), study_.calls.size()), [&] {
        study_.watch.show(step, ++done, layers.size());
        study_.watch.check();
      });
    } catch (const Error& failure) {
      study_.note(strf("{} failed: {}", step, excuse(failure)));
      return false;
    }
    return adopt(trial, version_.plan, layers);
  }

  Study& study_;
  Int8Version& version_;
  double seconds_;
  PlanMeter meter_;
  double damage_;
};

}  // namespace

bool choose_ranges(Study& study, Int8Version& version) {
  const std::vector rules = {RangeRule::least_error, RangeRule::mean_extremes, RangeRule::extremes};
  PlanMeter meter(study, version);
  QuantizePlan plan = version.plan;
  std::vector<double> damage;
  study.watch.each("Choosing ranges", rules.size(), [&](size_t i) {
    plan.ranges = rules[i];
    damage.push_back(meter.damage(*version.quantizer, plan));
  });
  const RangeRule best = *(rules.begin() + (std::ranges::min_element(damage) - damage.begin()));
  return std::exchange(version.plan.ranges, best) != best;
}

void measure_layers(Study& study, Int8Version& version, double seconds) {
  const std::vector<size_t> layers = integer_layers(version.plan);
  const auto count = static_cast<double>(layers.size());
  const double load = study.load_seconds();
  seconds *= kLayersShareOfTime;
  const double calls =
      std::clamp((seconds / count - load) / study.call_seconds, kLeastLayerCalls, kMostLayerCalls);
  const auto groups = static_cast<size_t>(
      std::clamp(seconds / (load + calls * study.call_seconds), std::min(count, 4.0), count));

  PlanMeter meter(study, version);
  std::vector<double> damage(version.plan.layers.size());
  study.watch.each("Finding the layers that lose most", groups, [&](size_t group) {
    const size_t first = group * layers.size() / groups;
    const auto members =
        std::span(layers).subspan(first, (group + 1) * layers.size() / groups - first);
    QuantizePlan alone = version.plan;
    std::ranges::fill(alone.layers, Precision::f32);
    for (size_t i : members) alone.layers[i] = version.plan.layers[i];
    const double whole = meter.damage(*version.quantizer, alone, static_cast<size_t>(calls));
    for (size_t i : members) damage[i] = whole / static_cast<double>(members.size());
  });
  version.damage = std::move(damage);
}

bool refine(Study& study, Int8Version& version, bool dynamic, double seconds) {
  Refiner refiner(study, version, seconds);
  bool refined = refiner.compensate_rounding();
  refined |= dynamic && refiner.make_worst_dynamic();
  return refiner.correct_biases() || refined;
}

double trial_seconds(const Study& study, double trials) {
  return trials * (study.load_seconds() + kMostLayerCalls * study.call_seconds);
}

}  // namespace burnish
