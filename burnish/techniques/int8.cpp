// The kinds of int8. A layer's knob leaves it in float, or rounds it. Where its form is coarse, the
// exact form lies between those.

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/techniques/int8_calibration.h"
#include "burnish/techniques/int8_remedies.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

// A kind of int8 is worth trying if the layers that set it apart have this share of the work.
constexpr double kLeastInt8Share = 0.1;
constexpr double kUsualInt8Speed = 2.4;
constexpr double kInt8Saving = 4;
// Float among int8 layers costs conversions, even where its own kernel is no slower.
constexpr double kConversionShare = 0.2;
// Of a coarse layer's damage, what is usually left in its exact form.
constexpr double kExactDamageShare = 0.35;

struct Scheme {
  std::string name;
  Precision convolutions;
  Precision products;
  double edge = 1;  // its usual speed over that of the others
  bool as_convolutions = false;
  bool coarse = false;  // its layers have the forms that are fastest on this processor
  bool maps = false;    // for a runtime with int8 maps, where each layer's form is timed
};

class Int8Tuner final : public Tuner {
 public:
  Int8Tuner(Study& study, Target target, Scheme scheme)
      : study_(study), target_(std::move(target)), scheme_(std::move(scheme)) {
    const int64_t opset = is_static() ? kStaticOpset : kDynamicOpset;
    require(study.model.opset() >= opset,
            strf("{} needs opset {}, and the model has {}.\nExport it at a newer one.",
                 scheme_.name, opset, study.model.opset()));
    require(!is_static() || scheme_.maps || target_.traits.has_static_int8,
            "the runtime has no static int8.\nChoose dynamic ranges, or another runtime.");
    require(std::ranges::any_of(find_layers(study.model.graph, {}),
                                [&](const Layer& layer) { return is_taken(layer); }),
            "the model has no layer that this kind of int8 takes.\nStatic int8 is for convolutions "
            "and matrix products, and dynamic for matrix products and LSTMs, with constant float32 "
            "weights.");
    remedies_left_ = study.generates || target_.traits.on_gpu ? 0 : is_static() ? 2 : 1;
  }

  double usual_gain() const override {
    const bool has_kernels =
        scheme_.products == Precision::static_int8 || target_.traits.has_dynamic_int8;
    // Low-bit weights include 8 bits, with less error.
    if (study_.generates && target_.traits.packs_low_bits && !study_.by_size) return 1;
    // One range for all positions seldom holds in a language model.
    if (study_.generates) return has_kernels && !is_static() ? kUsualInt8Speed : 1;
    if (!has_kernels && !study_.by_size) return 1;
    double all = 0;
    double convolutions = 0;
    double products = 0;
    double on_tokens = 0;
    for (const Layer& layer : study_.shared<Work>().layers) {
      all += layer.multiplications;
      if (!is_taken(layer)) continue;
      (layer.is_conv ? convolutions : products) += layer.multiplications;
      if (!layer.is_conv && layer.input_rank > 2) on_tokens += layer.multiplications;
    }
    const bool mixed = is_static() && scheme_.products == Precision::dynamic_int8;
    const double apart = scheme_.as_convolutions ? on_tokens
                         : scheme_.maps          ? convolutions
                         : mixed                 ? std::min(convolutions, products)
                                                 : convolutions + products;
    if (!(apart > kLeastInt8Share * all)) return 1;
    const double gain = study_.by_size ? kInt8Saving : kUsualInt8Speed * scheme_.edge;
    return all / (all - (convolutions + products) * (1 - 1 / gain));
  }

  double setup_seconds() const override {
    if (study_.findings.contains(scheme_.maps ? typeid(CalibratedMaps) : typeid(Calibrated)))
      return 0;
    return calibration_seconds(study_) + (scheme_.maps ? form_timing_seconds(study_) : 0);
  }
  const Model* start() override { return &version().quantizer->model(); }

  std::string apply(Draft& draft, const Choice& choice) override {
    Quantizer& quantizer = *version().quantizer;
    QuantizePlan plan = version_.plan;
    for (size_t i = 0; i < choice.size(); ++i) {
      if (choice[i] == 1 && is_coarse(i)) plan.forms[i] = forms_->exact[i];
      if (choice[i] > 0 || plan.layers[i] == Precision::f32) continue;
      plan.layers[i] = Precision::f32;
      draft.float_layers.push_back(quantizer.layers()[i].name);
    }
    // A compiler for ranges does not tell its kernels.
    if (!study_.generates && !target_.traits.compiles_for_ranges) {
      draft.integer_work = [&study = study_, floats = draft.model,
                            changed = draft.changed || scheme_.maps] {
        return changed ? Work(floats, *study.evaluator) : study.shared<Work>();
      };
    }
    const std::string methods = describe_forms(plan);
    if (draft.changed) {
      std::optional<Calibration> ranges;
      if (draft.refitted) ranges = recalibrate(study_, draft.model);
      Quantizer other = quantizer.for_model(draft.model, std::move(ranges));
      draft.model = other.quantize(quantizer.plan_for(other, plan));
    } else {
      draft.model = quantizer.quantize(plan);
    }
    const size_t spared = draft.float_layers.size();
    return scheme_.name + methods + (spared > 0 ? strf(", {} float", spared) : remedied_);
  }

  std::optional<double> measure_seconds() const override {
    if (study_.generates || target_.traits.on_gpu) return std::nullopt;
    return version_.damage.empty() ? trial_seconds(study_, 4) : 0;
  }

  std::vector<Knob> measure(const Worth& worth, double seconds) override {
    if (version().damage.empty()) measure_layers(study_, version_, seconds);
    const std::vector<Layer>& layers = version_.quantizer->layers();
    const LayerWorth wide = worth.in_float();
    const double per_multiplication = sum_of(worth.layers) / sum_of(multiplication_counts(layers));
    std::vector<Knob> knobs;
    for (size_t i = 0; i < layers.size(); ++i) {
      const double narrow = worth_of(worth.layers, layers[i].name);
      double stake = std::max(worth_of(wide, layers[i].name) - narrow, 0.0);
      if (!study_.by_size)
        stake +=
            kConversionShare * std::max(narrow, per_multiplication * layers[i].multiplications);
      // A layer that it does not take has nothing to choose.
      knobs.push_back(version_.plan.layers[i] == Precision::f32
                          ? Knob{{}}
                          : Knob{{-stake, 0}, {0, version_.damage[i]}});
      if (!is_coarse(i)) continue;
      const double slowdown = std::min(narrow * (forms_->coarse_speeds[i] - 1), stake);
      knobs.back().insert(knobs.back().begin() + 1,
                          {-slowdown, kExactDamageShare * version_.damage[i]});
    }
    return knobs;
  }

  std::optional<double> remedy_seconds() const override {
    return remedies_left_ > 0 ? std::optional(trial_seconds(study_, 6)) : std::nullopt;
  }

  std::shared_ptr<Tuner> remedy(double seconds) override {
    const bool ranges_first = --remedies_left_ > 0;
    if (!ranges_first) measure_layers(study_, version(), seconds);
    const auto better = std::make_shared<Int8Tuner>(*this);
    better->remedied_ = ranges_first ? ", other ranges" : ", refined";
    const bool helped =
        ranges_first ? choose_ranges(study_, better->version())
                     : refine(study_, better->version(), target_.traits.has_dynamic_int8, seconds);
    return helped ? better : nullptr;
  }

 private:
  bool is_static() const { return scheme_.convolutions == Precision::static_int8; }

  Precision precision_of(const Layer& layer) const {
    if (layer.is_conv) return study_.generates ? Precision::f32 : scheme_.convolutions;
    const bool has_lstm = target_.traits.has_int8_lstm && !scheme_.coarse &&
                          scheme_.products == Precision::dynamic_int8;
    return !layer.is_recurrent || has_lstm ? scheme_.products : Precision::f32;
  }
  bool is_taken(const Layer& layer) const { return precision_of(layer) != Precision::f32; }

  bool is_coarse(size_t layer) const {
    return forms_ && version_.plan.layers[layer] != Precision::f32 &&
           version_.plan.forms[layer] != forms_->exact[layer];
  }

  // Of the layers whose forms were timed.
  std::string describe_forms(const QuantizePlan& plan) const {
    size_t coarse = 0;
    size_t winograd = 0;
    for (size_t i = 0; forms_ && i < plan.layers.size(); ++i) {
      if (plan.layers[i] == Precision::f32) continue;
      coarse += plan.forms[i] != forms_->exact[i] ? 1 : 0;
      winograd += plan.forms[i].method.empty() ? 0 : 1;
    }
    return (winograd > 0 ? strf(", {} Winograd", winograd) : "") +
           (coarse > 0 ? strf(", {} coarse", coarse) : "");
  }

  Int8Version& version() {
    if (version_.quantizer) return version_;
    auto quantizer = scheme_.maps ? study_.shared<CalibratedMaps>().quantizer
                                  : study_.shared<Calibrated>().quantizer;
    const RuntimeTraits& traits = target_.traits;
    QuantizePlan plan{.quantize_outputs = traits.needs_quantized_outputs,
                      .as_convolutions = scheme_.as_convolutions,
                      .tables = traits.gains_from_int8_tables || study_.by_size || study_.generates,
                      .symmetric = traits.needs_symmetric_int8,
                      .keeps_nan = !study_.generates,
                      .fused_maps = scheme_.maps};
    for (size_t i = 0; i < quantizer->layers().size(); ++i) {
      plan.layers.push_back(quantizer->is_calibrated(i) ? precision_of(quantizer->layers()[i])
                                                        : Precision::f32);
    }
    Int8Version made{std::move(quantizer), std::move(plan),
                     scheme_.maps ? target_.runtime : &study_.runtime};
    if (scheme_.maps) {
      std::optional<TimedForms>& timed = study_.shared<CalibratedMaps>().forms;
      if (!timed) timed = time_forms(study_, target_, made);
      forms_ = timed;
      made.plan.forms = scheme_.coarse ? timed->coarse : timed->exact;
    } else if (scheme_.coarse) {
      made.plan.forms.assign(made.plan.layers.size(), {target_.availability.int8_sum_span});
    }
    return version_ = std::move(made);
  }

  Study& study_;
  Target target_;
  Scheme scheme_;
  Int8Version version_;  // made on first use
  std::optional<TimedForms> forms_;
  int remedies_left_ = 0;
  std::string remedied_;
};

constexpr Precision kStatic = Precision::static_int8;
constexpr Precision kDynamic = Precision::dynamic_int8;

std::shared_ptr<Tuner> maps_tuner(Study& study, const Target& target, double edge, bool coarse) {
  require(target.traits.has_int8_maps && !study.generates, "the runtime has no int8 maps.");
  double convolutions = 0;
  for (const Layer& layer : study.shared<Work>().layers)
    convolutions += layer.is_conv ? layer.multiplications : 0;
  require(convolutions > kLeastInt8Share * study.shared<Work>().multiplications,
          "the runtime has static int8 only for convolutions, which do little of this model's "
          "work.\nChoose dynamic ranges, or another runtime.");
  return std::make_shared<Int8Tuner>(
      study, target, Scheme{"int8 convolutions", kStatic, kDynamic, edge, false, coarse, true});
}

}  // namespace

std::shared_ptr<Tuner> int8_maps(Study& study, const Target& target) {
  return maps_tuner(study, target, 1, false);
}

std::shared_ptr<Tuner> int8_coarse_maps(Study& study, const Target& target) {
  require(!study.by_size && has_coarse_forms(study.model, target),
          "no layer has a coarse form here.");
  return maps_tuner(study, target, 1.15, true);
}

std::shared_ptr<Tuner> int8_coarse(Study& study, const Target& target) {
  require(target.availability.int8_sum_span > 0, "coarse weights gain nothing here.");
  return std::make_shared<Int8Tuner>(
      study, target, Scheme{"int8 dynamic, coarse", Precision::f32, kDynamic, 1.25, false, true});
}

// Dynamic ranges hold a budget more often, so they have an edge over static ones.
std::shared_ptr<Tuner> int8_dynamic(Study& study, const Target& target) {
  return std::make_shared<Int8Tuner>(study, target,
                                     Scheme{"int8 dynamic", Precision::f32, kDynamic, 1.05});
}

std::shared_ptr<Tuner> int8_static(Study& study, const Target& target) {
  return std::make_shared<Int8Tuner>(study, target, Scheme{"int8 static", kStatic, kStatic});
}

std::shared_ptr<Tuner> int8_as_convolutions(Study& study, const Target& target) {
  const auto is_on_tokens = [](const Layer& layer) {
    return !layer.is_conv && layer.input_rank > 2;
  };
  // Rounding a product's output too would cost more than any kernel gains.
  require(!target.traits.needs_quantized_outputs && !target.traits.on_gpu && !study.generates &&
              std::ranges::any_of(study.shared<Work>().layers, is_on_tokens),
          "no product would gain as a convolution.");
  return std::make_shared<Int8Tuner>(
      study, target, Scheme{"int8 static as convolutions", kStatic, kStatic, 1.03, true});
}

std::shared_ptr<Tuner> int8_mixed(Study& study, const Target& target) {
  const std::vector<Layer> layers = find_layers(study.model.graph, {});
  require(
      std::ranges::any_of(layers, &Layer::is_conv) && !std::ranges::all_of(layers, &Layer::is_conv),
      "the model has only one kind of layer.");
  return std::make_shared<Int8Tuner>(study, target, Scheme{"int8 mixed", kStatic, kDynamic});
}

}  // namespace burnish
