#include "burnish/search/safer.h"

#include <algorithm>
#include <numeric>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/search/pace.h"
#include "burnish/search/sensitivity.h"

namespace burnish {
namespace {

constexpr int kMostSaferRungs = 8;
// A remedy is kept if the damage falls to this share.
constexpr double kRealGain = 0.9;
// The worst layers are those that together do this share of the damage.
constexpr double kWorstShare = 0.85;
constexpr size_t kMostWorst = 24;
// A remedy's calls are planned for this share of the time limit, and it is left out if they would
// take more than the other share of the time that remains.
constexpr double kPlannedShareOfTime = 0.03;
constexpr double kRemedyShareOfTime = 0.1;
constexpr double kLeastRemedyCalls = 24;
constexpr double kMostRemedyCalls = 128;
// To load a stretch of the model and solve for it.
constexpr double kLayerSeconds = 0.15;

class Safer {
 public:
  Safer(Arena& arena, Family& family, Quantizer& quantizer, const SaferMeans& means)
      : arena_(arena), family_(family), quantizer_(quantizer), means_(means), sensitivity_(arena) {}

  std::vector<Contender> run() && {
    if (!has_time(3 * rung_seconds())) return {};
    const RangeRule before = family_.plan.ranges;
    family_.plan.ranges = sensitivity_.best_range_rule(quantizer_, family_.plan);
    if (family_.plan.ranges != before && !replace_whole(", other ranges")) return std::move(added_);

    family_.damage = sensitivity_.by_layer(quantizer_, family_.plan);
    distance_ = sensitivity_.distance(quantizer_, family_.plan);
    const bool may_fit = !arena_.course().class_gap;
    bool refined = may_fit && compensate_rounding();
    refined |= make_worst_dynamic();
    refined |= may_fit && correct_biases();
    if (refined && !replace_whole(", refined")) return std::move(added_);
    measure_stakes();
    spare_layers();
    return std::move(added_);
  }

 private:
  double rung_seconds() const {
    return call_seconds(arena_, family_.whole.id) *
           static_cast<double>(steering_exam(arena_, family_.whole.id).calls.size());
  }

  bool has_time(double seconds) const {
    const bool enough = spare_seconds(arena_, family_.whole.id) > seconds;
    if (!enough) note_lack_of_time(arena_, "try more int8 versions");
    return enough;
  }

  // Returns it, if it is worth going on from.
  std::optional<Contender> add(const std::string& suffix, const QuantizePlan& plan) {
    const Candidate like = arena_.row(family_.whole.id);
    const Contender built = add_int8_version(arena_, like, family_.name + suffix, quantizer_, plan,
                                             family_.form, means_.evaluator);
    arena_.row(built.id).float_layers = spared_layers(family_, plan);
    auto rung = steer(arena_, built);
    if (!rung) return std::nullopt;
    added_.push_back(*rung);
    const bool faster = arena_.speed(rung->id) > arena_.speed(arena_.result().winner);
    return faster && rung->margin < kSafeMargin ? rung : std::nullopt;
  }

  bool replace_whole(const std::string& suffix) {
    const size_t before = added_.size();
    const bool unsafe = add(suffix, family_.plan).has_value();
    if (added_.size() > before) family_.whole = added_.back();
    return unsafe;
  }

  std::vector<size_t> worst_layers() const {
    const std::vector<double>& damage = family_.damage;
    std::vector<size_t> order = run_of(0, damage.size());
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return damage[i]; });
    double left = kWorstShare * std::accumulate(damage.begin(), damage.end(), 0.0);
    size_t count = 0;
    while (count < std::min(kMostWorst, order.size()) && left > 0) left -= damage[order[count++]];
    order.resize(count);
    return order;
  }

  // Zero if a remedy with so many passes over so many layers does not fit its share of the time.
  size_t remedy_calls(double passes, size_t layers) const {
    const double planned = planned_calls(arena_, quantizer_.layers(), kPlannedShareOfTime) / passes;
    const double calls = std::clamp(planned, kLeastRemedyCalls, kMostRemedyCalls);
    const double seconds =
        passes * calls * float_seconds(arena_) + kLayerSeconds * static_cast<double>(layers);
    if (seconds <= kRemedyShareOfTime * spare_seconds(arena_, family_.whole.id))
      return std::min(static_cast<size_t>(calls), means_.evaluator.call_count());
    note_lack_of_time(arena_, "refine int8 in every way");
    return 0;
  }

  // Keeps the trial if it does less damage, which is then taken off these layers.
  bool adopt(Quantizer trial, const QuantizePlan& plan, const std::vector<size_t>& layers) {
    const double distance = sensitivity_.distance(trial, plan);
    if (distance > kRealGain * distance_) return false;
    double own = 0;
    for (size_t i : layers) own += family_.damage[i];
    const double all = std::accumulate(family_.damage.begin(), family_.damage.end(), 0.0);
    const double kept = std::max(0.1, 1 - (1 - distance / distance_) * all / own);
    for (size_t i : layers) family_.damage[i] *= kept;
    distance_ = distance;
    quantizer_ = std::move(trial);
    family_.plan = plan;
    return true;
  }

  using Refinement = std::function<void(Quantizer&, const std::function<void()>& after_layer)>;
  bool refine(const std::string& step, const std::vector<size_t>& layers,
              const Refinement& refinement) {
    Quantizer trial = quantizer_;
    Watch& watch = arena_.job().watch;
    size_t done = 0;
    try {
      watch.show(step, done, layers.size());
      refinement(trial, [&] {
        watch.show(step, ++done, layers.size());
        watch.check();
      });
    } catch (const Error& failure) {
      arena_.result().notes.push_back(strf("{} failed: {}", step, excuse(failure)));
      return false;
    }
    return adopt(std::move(trial), family_.plan, layers);
  }

  bool compensate_rounding() {
    const std::vector<size_t> layers = worst_layers();
    const size_t calls = layers.empty() ? 0 : remedy_calls(1, layers.size());
    return calls > 0 &&
           refine("Rounding the weights again", layers, [&](Quantizer& trial, const auto& after) {
             trial.compensate_rounding(layers, means_.evaluator, calls, after);
           });
  }

  bool make_worst_dynamic() {
    std::vector<size_t> layers = worst_layers();
    std::erase_if(layers, [&](size_t i) {
      return quantizer_.layers()[i].is_conv || family_.plan.layers[i] != Precision::static_int8;
    });
    if (!means_.dynamic || layers.empty()) return false;
    QuantizePlan plan = family_.plan;
    for (size_t i : layers) plan.layers[i] = Precision::dynamic_int8;
    return adopt(quantizer_, plan, layers);
  }

  bool correct_biases() {
    std::vector<size_t> layers = run_of(0, family_.plan.layers.size());
    std::erase_if(layers, [&](size_t i) {
      return family_.plan.layers[i] == Precision::f32 || quantizer_.layers()[i].is_recurrent;
    });
    const size_t calls = layers.empty() ? 0 : remedy_calls(4, layers.size());
    return calls > 0 &&
           refine("Correcting the biases", layers, [&](Quantizer& trial, const auto& after) {
             trial.correct_biases(family_.plan, means_.evaluator, calls, after);
           });
  }

  void measure_stakes() {
    const Id id = family_.whole.id;
    const bool by_size = arena_.result().goal.by_size;
    LayerWorth narrow;
    LayerWorth wide;
    if (!by_size) {
      narrow = layer_seconds(arena_, id, fs::path(arena_.row(id).files.front()), means_.evaluator);
      wide = layer_seconds(arena_, id, means_.floats.files.front(), means_.evaluator);
    }
    double all = 0;
    for (const Layer& layer : quantizer_.layers()) all += layer.multiplications;
    for (const Layer& layer : quantizer_.layers()) {
      const auto weights =
          static_cast<double>(quantizer_.model().graph.constants.at(layer.weight).size());
      const double even = call_seconds(arena_, id) * layer.multiplications / all;
      // Float among int8 layers costs conversions, even where its own kernel is no slower.
      const double measured = std::max(wide[layer.name] - narrow[layer.name], 0.0) +
                              0.2 * std::max(narrow[layer.name], even);
      family_.stakes.push_back(by_size ? 3 * weights : measured);
    }
  }

  void spare_layers() {
    const std::vector<double>& damage = family_.damage;
    QuantizePlan plan = family_.plan;
    std::vector<size_t> order = run_of(0, damage.size());
    std::erase_if(order, [&](size_t i) { return plan.layers[i] == Precision::f32; });
    std::ranges::sort(order, {},
                      [&](size_t i) { return damage[i] / std::max(family_.stakes[i], 1e-12); });
    double left = std::accumulate(damage.begin(), damage.end(), 0.0);
    std::optional<Contender> last = family_.whole;
    for (int rung = 0; last && rung < kMostSaferRungs && order.size() > 1; ++rung) {
      if (!has_time(rung_seconds())) return;
      const double budget = arena_.course().gate->rules().budget;
      const double target = left * std::clamp(budget / last->bound, 0.3, 0.55);
      do {
        plan.layers[order.back()] = Precision::f32;
        left -= damage[order.back()];
        order.pop_back();
      } while (left > target && order.size() > 1);
      last = add(strf(", {} float", spared_layers(family_, plan).size()), plan);
    }
  }

  Arena& arena_;
  Family& family_;
  Quantizer& quantizer_;
  const SaferMeans& means_;
  Sensitivity sensitivity_;
  double distance_ = 0;
  std::vector<Contender> added_;
};

}  // namespace

std::vector<Contender> make_safer(Arena& arena, Family& family, const SaferMeans& means) {
  if (!family.quantizer) return {};
  return Safer(arena, family, *family.quantizer, means).run();
}

}  // namespace burnish
