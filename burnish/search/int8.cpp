#include "burnish/search/int8.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/base/format.h"
#include "burnish/search/calibration.h"
#include "burnish/search/lossless.h"
#include "burnish/search/pace.h"
#include "burnish/search/safer.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A kind of int8 is tried if the layers that set it apart have this share of the work.
constexpr double kLeastShare = 0.1;
// A family is worked on if it is this much faster than what is already likely to pass.
constexpr double kWorthwhileLead = 1.08;
constexpr double kLikelyMargin = 0.5;
// With this lead, it need not wait to see whether a lossless candidate ties with it.
constexpr double kEarlyLead = 2;

struct Scheme {
  std::string name;
  Precision convolutions;
  Precision products;
  bool as_convolutions = false;
  bool coarse = false;  // its weights have the span that is fastest on this processor
};

class Int8Search {
 public:
  Int8Search(Arena& arena, const Recipe& recipe, Calibrated calibrated, Evaluator& evaluator)
      : arena_(arena),
        recipe_(recipe),
        evaluator_(evaluator),
        quantizer_(std::move(calibrated.quantizer)),
        inspect_(integer_share_check(arena, quantizer_.layers(), calibrated.multiplications)) {}

  Int8Field run(bool gates_early) {
    const auto speed_of = [&](const Family& family) { return arena_.speed(family.whole.id); };
    std::vector<Family> screened;
    for (const Scheme& scheme : schemes()) {
      for (const auto& runtime : arena_.runtimes()) {
        if (!arena_.held_out().is_open()) break;
        // Finer weights are never faster.
        const Candidate& winner = arena_.row(arena_.result().winner);
        if (!winner.lossless && winner.runtime == runtime->name()) continue;
        const size_t before = screened.size();
        screen(scheme, *runtime, screened);
        if (!gates_early || runtime->traits().stock || screened.size() == before) continue;
        gates_early = !gate_if_safe(std::move(screened.back()));
        screened.pop_back();
      }
    }
    std::ranges::stable_sort(screened, std::greater(), speed_of);
    for (Family& family : screened) judge(std::move(family));
    std::ranges::stable_sort(families_, std::greater(), speed_of);
    if (!families_.empty() && has_time(0) && is_worthwhile(families_.front().whole.id)) {
      tune(families_.front());
    }
    for (size_t i = 0; i < families_.size(); ++i) keep(families_[i].whole, i);
    for (size_t i = 0; i < families_.size(); ++i) {
      Family& family = families_[i];
      // What the leader does not lose to int8, it can spend on pruning.
      const bool leads =
          i == 0 && !is_costly(arena_, family.whole.id) && is_worthwhile(family.whole.id);
      if (family.whole.margin >= kSafeMargin ||
          !(leads || is_worthwhile(family.whole.id, i == 0 ? kSafeMargin : kLikelyMargin))) {
        continue;
      }
      const bool dynamic = runs_dynamic_.contains(arena_.row(family.whole.id).runtime);
      for (const Contender& safer : make_safer(arena_, family, {recipe_, dynamic, evaluator_})) {
        keep(safer, i);
      }
    }
    return {contenders_, best_family()};
  }

 private:
  std::vector<Scheme> schemes() {
    double convolutions = 0;
    double products = 0;
    double on_tokens = 0;
    double recurrent = 0;
    for (const Layer& layer : quantizer_.layers()) {
      (layer.is_conv        ? convolutions
       : layer.is_recurrent ? recurrent
                            : products) += layer.multiplications;
      if (!layer.is_conv && !layer.is_recurrent && layer.input_rank > 2)
        on_tokens += layer.multiplications;
    }
    const double least = kLeastShare * (convolutions + products + recurrent);
    const int64_t opset = quantizer_.model().opset();
    std::vector<Scheme> schemes;
    const auto offer = [&](const Scheme& scheme, int64_t needed) {
      if (opset >= needed) return schemes.push_back(scheme);
      add_unbuilt(arena_, scheme.name, false, strf("needs opset {}, not {}", needed, opset));
    };
    constexpr Precision kStatic = Precision::static_int8;
    // Dynamic ranges hold a budget more often, so they go first in case time is short.
    if (products >= least && opset >= kDynamicOpset)
      schemes.push_back(
          {"int8 dynamic, coarse", Precision::f32, Precision::dynamic_int8, false, true});
    if (products + recurrent >= least)
      offer({"int8 dynamic", Precision::f32, Precision::dynamic_int8}, kDynamicOpset);
    if (arena_.course().class_gap) return schemes;
    if (products + convolutions >= least) offer({"int8 static", kStatic, kStatic}, kStaticOpset);
    if (on_tokens >= least && opset >= kStaticOpset)
      schemes.push_back({"int8 static as convolutions", kStatic, kStatic, true});
    if (products + recurrent >= least && convolutions >= least)
      offer({"int8 mixed", kStatic, Precision::dynamic_int8}, kStaticOpset);
    return schemes;
  }

  QuantizePlan plan_for(const Scheme& scheme, const RuntimeTraits& runtime) const {
    QuantizePlan plan{.quantize_outputs = runtime.needs_quantized_outputs,
                      .as_convolutions = scheme.as_convolutions,
                      .tables = runtime.gains_from_int8_tables || arena_.result().goal.by_size};
    const bool has_lstm = runtime.has_int8_lstm && scheme.products == Precision::dynamic_int8;
    for (size_t i = 0; i < quantizer_.layers().size(); ++i) {
      const Layer& layer = quantizer_.layers()[i];
      const bool possible = quantizer_.is_calibrated(i) && (!layer.is_recurrent || has_lstm);
      const Precision wanted = layer.is_conv ? scheme.convolutions : scheme.products;
      plan.layers.push_back(possible ? wanted : Precision::f32);
    }
    return plan;
  }

  void screen(const Scheme& scheme, Runtime& runtime, std::vector<Family>& screened) {
    const RuntimeTraits& traits = runtime.traits();
    if (scheme.convolutions == Precision::static_int8 && !traits.has_static_int8) return;
    // Rounding a product's output too would cost more than any kernel gains.
    if (scheme.as_convolutions && traits.needs_quantized_outputs) return;
    const Availability availability = runtime.availability();
    std::optional<Quantizer> coarse;
    if (scheme.coarse) {
      if (availability.int8_sum_span == 0) return;
      coarse = quantizer_.with_span(availability.int8_sum_span);
    }
    Quantizer& quantizer = coarse ? *coarse : quantizer_;
    const QuantizePlan plan = plan_for(scheme, traits);
    for (const std::string& precision : availability.precisions) {
      Candidate like{.runtime = runtime.name(), .settings = arena_.course().settings};
      like.settings.precision = precision;
      const Id winner = arena_.result().winner;
      const auto gives_hope = [&](const Family& family) {
        return family.whole.id == winner || is_worthwhile(family.whole.id);
      };
      const bool has_hope =
          std::ranges::any_of(screened, gives_hope) || std::ranges::any_of(families_, gives_hope);
      if (has_hope && !has_time(2 * steering_seconds(winner)))
        return note_lack_of_time(arena_, "try more int8 versions");
      const Id id = add_int8_version(arena_, like, scheme.name, quantizer, plan, {}, evaluator_).id;
      if (arena_.in_running(id)) inspect_(id);
      if (!arena_.in_running(id)) continue;
      if (scheme.products == Precision::dynamic_int8) runs_dynamic_.insert(runtime.name());
      arena_.time_roughly(id);
      screened.push_back({scheme.name, {.id = id, .inspect = inspect_}, quantizer, plan});
    }
  }

  // The families come from the fastest to the slowest.
  void judge(Family family) {
    Id& id = family.whole.id;
    const auto lags = [&](double margin, double lag) {
      return std::ranges::any_of(families_, [&](const Family& other) {
        return other.whole.margin >= margin &&
               arena_.speed(other.whole.id) > lag * arena_.speed(id);
      });
    };
    const bool costly = is_costly(arena_, id);
    if (costly && arena_.in_running(id) && lags(0, kTuningGain))
      arena_.retire(id, Outcome::lost, "slower");
    if (!arena_.in_running(id)) return;
    if (!families_.empty() && !has_time(steering_seconds(id)))
      return note_lack_of_time(arena_, "try more int8 versions");
    const Id dynamic = id;
    const std::string runtime = arena_.row(id).runtime;
    if (has_time(0) && !lags(0, kTuningGain) && !(costly && shapes_gain_nothing_.contains(runtime)))
      id = tune_shapes(arena_, id);
    if (id == dynamic) shapes_gain_nothing_.insert(runtime);
    if (costly && arena_.in_running(id) && lags(kLikelyMargin, 1))
      arena_.retire(id, Outcome::lost, "slower");
    const auto contender = steer(arena_, family.whole);
    // A handful of samples would give a drop that means nothing.
    for (Id twin = dynamic; twin < arena_.result().candidates.size(); ++twin) {
      if (arena_.row(twin).files != arena_.row(id).files) continue;
      arena_.row(twin).evidence = contender ? arena_.row(id).evidence : std::nullopt;
    }
    if (!contender) return;
    family.whole = *contender;
    families_.push_back(std::move(family));
  }

  // Returns whether it was.
  bool gate_if_safe(Family family) {
    const size_t before = families_.size();
    judge(std::move(family));
    if (families_.size() == before) return false;
    Family& judged = families_.back();
    if (judged.whole.margin < kSafeMargin ||
        arena_.speed(judged.whole.id) < kEarlyLead * arena_.speed(arena_.result().winner))
      return false;
    tune(judged);
    hold_final(arena_, {judged.whole});
    return true;
  }

  double steering_seconds(Id id) const {
    return call_seconds(arena_, id) * static_cast<double>(steering_exam(arena_, id).calls.size());
  }

  void tune(Family& family) {
    Contender& whole = family.whole;
    whole.id = tune_threads(arena_, whole.id);
    std::map<Id, std::function<void(Id)>> checks = {{whole.id, whole.inspect}};
    const Candidate like = arena_.row(whole.id);
    whole.id = tune_form(arena_, whole.id, quantizer_.model(), family.form, [&](const Form& form) {
      const Contender twin = add_int8_version(arena_, like, family.name, *family.quantizer,
                                              family.plan, form, evaluator_);
      checks[twin.id] = twin.inspect;
      return twin.id;
    });
    whole.inspect = checks.at(whole.id);
  }

  void keep(const Contender& contender, size_t family) {
    contenders_.push_back(contender);
    origins_.push_back(family);
  }

  std::optional<Family> best_family() {
    std::optional<Family> best;
    double speed = 0;
    for (size_t i = 0; i < contenders_.size(); ++i) {
      if (contenders_[i].margin < 0 || arena_.speed(contenders_[i].id) <= speed) continue;
      speed = arena_.speed(contenders_[i].id);
      best = families_[origins_[i]];
    }
    return best;
  }

  bool is_worthwhile(Id id, double margin = INFINITY) const {
    double speed = arena_.speed(arena_.result().winner);
    for (const Contender& other : contenders_) {
      if (other.margin >= margin) speed = std::max(speed, arena_.speed(other.id));
    }
    return arena_.in_running(id) && arena_.speed(id) > kWorthwhileLead * speed;
  }

  bool has_time(double seconds) const {
    return spare_seconds(arena_, arena_.result().winner) > seconds;
  }

  Arena& arena_;
  const Recipe& recipe_;
  Evaluator& evaluator_;
  Quantizer quantizer_;
  std::function<void(Id)> inspect_;
  std::vector<Family> families_;
  std::set<std::string> runs_dynamic_;         // the runtimes that have integer kernels for it
  std::set<std::string> shapes_gain_nothing_;  // by runtime too
  std::vector<Contender> contenders_;
  std::vector<size_t> origins_;  // each one's family
};

}  // namespace

Int8Field try_int8(Arena& arena, const Recipe& recipe, Evaluator& evaluator, bool gates_early) {
  auto calibrated = calibrate_model(arena, recipe.model, evaluator);
  if (!calibrated) return {};
  return Int8Search(arena, recipe, std::move(*calibrated), evaluator).run(gates_early);
}

}  // namespace burnish
