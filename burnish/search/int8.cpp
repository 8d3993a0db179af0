#include "burnish/search/int8.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/search/calibration.h"
#include "burnish/search/recipe.h"
#include "burnish/search/selection.h"
#include "burnish/search/sensitivity.h"

namespace burnish {
namespace {

// A kind of int8 is tried if the layers that set it apart have this share of the work.
constexpr double kLeastShare = 0.1;
// A family is worked on if it is this much faster than what is already likely to pass.
constexpr double kWorthwhileLead = 1.08;
constexpr double kLikelyMargin = 0.5;
constexpr int kMostRungs = 8;

struct Scheme {
  std::string name;
  Precision convolutions;
  Precision products;
};

// A scheme in one runtime, with all the layers that it can take.
struct Family {
  std::string name;
  QuantizePlan plan;
  Contender whole;
};

class Int8Search {
 public:
  Int8Search(Arena& arena, Calibrated calibrated)
      : arena_(arena),
        quantizer_(std::move(calibrated.quantizer)),
        sensitivity_(arena, quantizer_),
        inspect_(integer_share_check(arena, quantizer_.layers(), calibrated.multiplications)) {}

  std::vector<Contender> run() {
    std::vector<Family> families;
    for (const Scheme& scheme : schemes()) {
      for (const auto& runtime : arena_.runtimes()) try_scheme(scheme, *runtime, families);
    }
    std::ranges::stable_sort(families, std::greater(),
                             [&](const Family& family) { return arena_.speed(family.whole.id); });
    if (!families.empty() && has_time(0) && is_worthwhile(families.front().whole.id)) {
      families.front().whole.id = tune_threads(arena_, families.front().whole.id);
    }
    for (const Family& family : families) contenders_.push_back(family.whole);
    for (const Family& family : families) {
      const bool first = &family == &families.front();
      if (family.whole.margin < kSafeMargin &&
          is_worthwhile(family.whole.id, first ? kSafeMargin : kLikelyMargin)) {
        make_safer(family);
      }
    }
    return std::move(contenders_);
  }

 private:
  std::vector<Scheme> schemes() {
    double convolutions = 0;
    double products = 0;
    for (const Layer& layer : quantizer_.layers()) {
      (layer.is_conv ? convolutions : products) += layer.multiplications;
    }
    const double least = kLeastShare * (convolutions + products);
    const int64_t opset = quantizer_.model().opset();
    std::vector<Scheme> schemes;
    const auto offer = [&](const Scheme& scheme, int64_t needed) {
      if (opset >= needed) return schemes.push_back(scheme);
      add_unbuilt(arena_, scheme.name, false, strf("needs opset {}, not {}", needed, opset));
    };
    // Dynamic ranges hold a budget more often, so they go first in case time is short.
    if (products >= least)
      offer({"int8 dynamic", Precision::f32, Precision::dynamic_int8}, kDynamicOpset);
    offer({"int8 static", Precision::static_int8, Precision::static_int8}, kStaticOpset);
    if (products < least || convolutions < least) return schemes;
    offer({"int8 mixed", Precision::static_int8, Precision::dynamic_int8}, kStaticOpset);
    return schemes;
  }

  void try_scheme(const Scheme& scheme, Runtime& runtime, std::vector<Family>& families) {
    const Availability availability = runtime.availability();
    QuantizePlan plan{.quantize_outputs = availability.needs_quantized_outputs};
    for (size_t i = 0; i < quantizer_.layers().size(); ++i) {
      const Precision wanted =
          quantizer_.layers()[i].is_conv ? scheme.convolutions : scheme.products;
      plan.layers.push_back(quantizer_.is_calibrated(i) ? wanted : Precision::f32);
    }
    for (const std::string& precision : availability.precisions) {
      Settings settings = arena_.course().settings;
      settings.precision = precision;
      const bool hopeful = std::ranges::any_of(families, [&](const Family& family) {
        return family.whole.margin >= 0 && is_worthwhile(family.whole.id);
      });
      if (hopeful && !has_time(steering_seconds())) return note_lack_of_time();
      const Id id = add(scheme.name, plan, runtime.name(), settings);
      if (!arena_.in_running(id)) continue;
      inspect_(id);
      if (!arena_.in_running(id)) continue;
      auto contender = steer(arena_, id);
      if (!contender) continue;
      if (has_time(0)) contender->id = tune_shapes(arena_, id);
      contender->inspect = inspect_;
      families.push_back({scheme.name, plan, *contender});
    }
  }

  Id add(const std::string& name, const QuantizePlan& plan, const std::string& runtime,
         const Settings& settings, std::vector<std::string> float_layers = {}) {
    const Id id = arena_.add({.name = name,
                              .runtime = runtime,
                              .settings = settings,
                              .lossless = false,
                              .float_layers = std::move(float_layers)});
    try {
      arena_.set_files(id, store_recipe(arena_.job(), name, quantizer_.quantize(plan)).files);
    } catch (const Error& failure) {
      arena_.retire(id, Outcome::failed, failure.what());
    }
    return id;
  }

  // A framework's baseline may be far slower than any candidate, so the winner sets the pace.
  double call_seconds() const {
    return arena_.call_seconds() / std::max(1.0, arena_.speed(arena_.result().winner));
  }

  double steering_seconds() const {
    return call_seconds() * static_cast<double>(arena_.course().steering.calls.size());
  }

  bool is_worthwhile(Id id, double margin = INFINITY) const {
    double speed = arena_.speed(arena_.result().winner);
    for (const Contender& other : contenders_) {
      if (other.margin >= margin) speed = std::max(speed, arena_.speed(other.id));
    }
    return arena_.in_running(id) && arena_.speed(id) > kWorthwhileLead * speed;
  }

  // Whether a step that takes this long still leaves time to race and gate the finalists.
  bool has_time(double seconds) const {
    const Course& course = arena_.course();
    const double gate = call_seconds() * static_cast<double>(course.held_out.calls.size());
    return arena_.job().watch.remaining() > seconds + gate + 0.05 * arena_.job().options.time_limit;
  }

  // Returns it, if it is worth going on from.
  std::optional<Contender> add_rung(const Family& family, const QuantizePlan& plan) {
    std::vector<std::string> spared;
    for (size_t i = 0; i < plan.layers.size(); ++i) {
      if (plan.layers[i] != family.plan.layers[i]) spared.push_back(quantizer_.layers()[i].name);
    }
    const std::string name = spared.empty() ? family.name + ", other ranges"
                                            : strf("{}, {} float", family.name, spared.size());
    const Candidate whole = arena_.row(family.whole.id);
    auto rung = steer(arena_, add(name, plan, whole.runtime, whole.settings, spared));
    if (!rung) return std::nullopt;
    rung->inspect = inspect_;
    contenders_.push_back(*rung);
    const bool faster = arena_.speed(rung->id) > arena_.speed(arena_.result().winner);
    return faster && rung->margin < kSafeMargin ? rung : std::nullopt;
  }

  void make_safer(const Family& family) {
    const Course& course = arena_.course();
    const double rung_seconds = steering_seconds();
    if (!has_time(3 * rung_seconds)) return note_lack_of_time();
    QuantizePlan plan = family.plan;
    std::optional<Contender> last = family.whole;
    plan.ranges = sensitivity_.best_range_rule(plan);
    if (plan.ranges != family.plan.ranges) last = add_rung(family, plan);
    if (!last) return;

    const std::vector<double> damage = sensitivity_.by_layer(plan);
    std::vector<size_t> order(damage.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t i) { return plan.layers[i] == Precision::f32; });
    std::ranges::sort(order, {},
                      [&](size_t i) { return damage[i] / quantizer_.layers()[i].time_at_stake; });
    double left = std::accumulate(damage.begin(), damage.end(), 0.0);
    for (int rung = 0; last && rung < kMostRungs && order.size() > 1; ++rung) {
      if (!has_time(rung_seconds)) return note_lack_of_time();
      const double target = left * std::clamp(course.gate->rules().budget / last->bound, 0.3, 0.55);
      do {
        plan.layers[order.back()] = Precision::f32;
        left -= damage[order.back()];
        order.pop_back();
      } while (left > target && order.size() > 1);
      last = add_rung(family, plan);
    }
  }

  void note_lack_of_time() {
    const std::string note = "There was no time to try more int8 versions. Raise --time-limit.";
    auto& notes = arena_.result().notes;
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }

  Arena& arena_;
  Quantizer quantizer_;
  Sensitivity sensitivity_;
  std::function<void(Id)> inspect_;
  std::vector<Contender> contenders_;
};

}  // namespace

std::vector<Contender> int8_contenders(Arena& arena, const Model& model, Evaluator& evaluator) {
  auto calibrated = calibrate_model(arena, model, evaluator);
  if (!calibrated) return {};
  return Int8Search(arena, std::move(*calibrated)).run();
}

}  // namespace burnish
