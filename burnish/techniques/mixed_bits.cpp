// A step of generation is bound by the bytes that it reads. Here each matrix gets the fewest bits
// that the budget allows, and the output layer only has to find a shortlist of words. The values
// are stored as int8, and a runtime that has the kernels packs them.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/generation/decoder.h"
#include "burnish/passes/quantize/centre_inputs.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/quantize/shortlist.h"
#include "burnish/passes/tokens/positions.h"
#include "burnish/runtime/decoder.h"
#include "burnish/techniques/layer_inputs.h"
#include "burnish/techniques/layer_noise.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

// A layer's options. The last is for a shortlist alone.
constexpr int kFloatBits = 32;
constexpr std::array kOptionBits = {kFloatBits, 8, 6, 5, 4, 3};
constexpr size_t kInt8Option = 1;

constexpr double kUsualLowBitSpeed = 2.4;
constexpr size_t kMeanCalls = 8;
constexpr size_t kListedWords = 128;
constexpr size_t kLeastShortlistedWords = 16 * kListedWords;
// The noise of rounding an input to 8 bits, in the unit of rounding_noise().
constexpr double kInputNoise = 6e-5;
constexpr int kProbedBits = 5;

// The share of the budget that the first version aims at. It is built again if it misses by more
// than this ratio on so many positions.
constexpr double kAimedShare = 0.5;
// An encoder's rounding takes a part of the budget. Beside one whose outputs are as large as this
// share of the weights, as a recording's are, fewer bits also gain little.
constexpr double kShareBesideEncoder = 0.35;
constexpr double kShareBesideLongEncoder = 0.1;
constexpr double kLongEncoderBytes = 0.25;
constexpr double kMostMiss = 1.12;
constexpr size_t kCheckedPositions = 384;
constexpr int kMostCorrections = 2;

class MixedBitsTuner final : public Tuner {
 public:
  MixedBitsTuner(Study& study, Runtime* runtime)
      : study_(study),
        runtime_(runtime),
        is_step_(std::ranges::count(study.model.graph.outputs, kLogits, &ValueInfo::name) > 0) {}

  double usual_gain() const override { return kUsualLowBitSpeed; }

  std::string apply(Draft& draft, const Choice& choice) override {
    prepare();
    const Choice& own = choice.empty() ? first_choice_ : choice;
    draft.model = model_for(own);
    double bits = 0;
    double weights = 0;
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i] == 0 && is_matrix_product(layers()[i]))
        draft.float_layers.push_back(layers()[i].name);
      if (has_shortlist(i, own[i])) continue;
      weights += static_cast<double>(weight_of(i).size());
      bits += kOptionBits.at(own[i]) * static_cast<double>(weight_of(i).size());
    }
    std::string label = strf("{:.2g}-bit weights", bits / std::max(weights, 1.0));
    if (!head_ || !has_shortlist(*head_, own[*head_])) return label;
    return strf("{}, {}-bit shortlist", label, kOptionBits.at(own[*head_]));
  }

  std::optional<double> measure_seconds() const override {
    return is_step_ ? std::optional(0.0) : std::nullopt;
  }

  // No bolder than the first version.
  std::vector<Knob> measure(const Worth& /*worth*/, double /*seconds*/) override {
    prepare();
    std::vector<Knob> knobs = knobs_;
    for (size_t i = 0; i < knobs.size(); ++i) knobs[i].resize(first_choice_[i] + 1);
    return knobs;
  }

 private:
  const std::vector<Layer>& layers() const { return quantizer_->layers(); }
  const Tensor& weight_of(size_t layer) const {
    return quantizer_->model().graph.constants.at(layers()[layer].weight);
  }
  size_t outputs_of(size_t layer) const {
    return static_cast<size_t>(weight_of(layer).shape()[layers()[layer].outputs_first ? 0 : 1]);
  }
  bool has_shortlist(size_t layer, size_t option) const {
    return layer == head_ && option > kInt8Option;
  }

  // An encoder runs once, on many rows, so all its products get 8 bits.
  void prepare() {
    if (!first_choice_.empty()) return;
    Model model;
    study_.watch.each("Smoothing outliers", 1, [&](size_t) {
      model = centre_inputs(study_.model, *study_.evaluator, kMeanCalls, true);
    });
    std::vector<Layer> all = find_layers(model.graph, {});
    Calibration centred;
    Choice choice;
    for (const Layer& layer : all) {
      const Shape& shape = model.graph.constants.at(layer.weight).shape();
      centred.input_means.emplace_back(static_cast<size_t>(shape[layer.outputs_first ? 1 : 0]));
      choice.push_back(is_matrix_product(layer) ? kInt8Option : 0);
    }
    quantizer_ = std::make_unique<Quantizer>(std::move(model), std::move(all), std::move(centred));
    first_choice_ = is_step_ ? choice_for_budget() : choice;
  }

  double aimed_share() const {
    double encoded = 0;
    for (const auto& [name, tensor] : study_.evaluator->call(0))
      encoded += name.starts_with(kCross) ? static_cast<double>(tensor.bytes().size()) : 0;
    if (encoded == 0) return kAimedShare;
    const bool is_long = encoded > kLongEncoderBytes * sum_of(weight_counts(study_.model));
    return is_long ? kShareBesideLongEncoder : kShareBesideEncoder;
  }

  Choice choice_for_budget() {
    Evaluator& evaluator = *study_.evaluator;
    const Model step = with_last_positions(quantizer_->model(), LogitSamples::kPositions);
    const LogitSamples expected(evaluator.open(only_logits(step)), evaluator, kCheckedPositions);
    foretell(step, expected);

    const double aim = std::log1p(aimed_share() * study_.gate.rules().budget);
    Choice choice = spend(knobs_, aim);
    for (int round = 0; round < kMostCorrections && runtime_; ++round) {
      const double real = divergence_of(choice, expected);
      const double miss = real / total(knobs_, choice).damage;
      if (!std::isnormal(miss) || std::max(real / aim, aim / real) < kMostMiss) break;
      for (Knob& knob : knobs_) {
        for (Option& option : knob) option.damage *= miss;
      }
      if (std::exchange(choice, spend(knobs_, aim)) == choice) break;
    }
    return choice;
  }

  static Model only_logits(Model step) {
    step.graph.outputs = {{kLogits}};
    return step;
  }

  double divergence_of(const Choice& choice, const LogitSamples& expected) {
    ScratchFolder scratch;
    const Model step =
        only_logits(with_last_positions(model_for(choice), LogitSamples::kPositions));
    const auto session = runtime_->prepare(write_onnx(step, scratch.new_path(".onnx")).front(),
                                           {.threads = study_.threads});
    return expected.divergence(expected.calls_for(kCheckedPositions), [&](size_t call) {
      return session->run(study_.evaluator->call(call)).at(kLogits);
    });
  }

  // Of each output's weights.
  std::vector<float> mean_squares(size_t layer, double times) const {
    const Tensor weight = weight_of(layer).aligned();
    const auto values = weight.values<float>();
    const auto columns = static_cast<size_t>(weight.shape()[1]);
    std::vector<float> sums(outputs_of(layer));
    for (size_t first = 0; first < values.size(); first += columns) {
      const float* row = &values[first];
      if (layers()[layer].outputs_first) {
        sums[first / columns] = std::transform_reduce(row, row + columns, row, 0.0F);
      } else {
        for (size_t k = 0; k < columns; ++k) sums[k] += row[k] * row[k];
      }
    }
    const auto factor = static_cast<float>(times * static_cast<double>(sums.size()) /
                                           static_cast<double>(values.size()));
    for (float& sum : sums) sum *= factor;
    return sums;
  }

  // The variance of an output's error, over the mean square of its weights.
  double noise_at(size_t layer, int bits) const {
    const InputSpread& spread = spreads_.at(layers()[layer].input);
    return rounding_noise(bits) * (bits < 8 ? spread.compensated_gain : spread.plain_gain) +
           kInputNoise * spread.plain_gain;
  }

  Knob knob_of(size_t layer, size_t options, const std::function<double(int bits)>& damage) const {
    Knob knob(1);
    for (const int bits : std::span(kOptionBits).subspan(1, options - 1)) {
      const double bytes = static_cast<double>(weight_of(layer).size()) * (kFloatBits - bits) / 8;
      knob.push_back({bytes, damage(bits)});
    }
    return knob;
  }

  void foretell(const Model& step, const LogitSamples& expected) {
    std::vector<Layer> products = layers();
    std::erase_if(products, std::not_fn(is_matrix_product));
    const std::shared_ptr<Evaluator> texts =
        study_.drawn_texts && runtime_ ? study_.drawn_texts(*runtime_) : study_.evaluator;
    spreads_ =
        spreads_of_inputs(with_last_positions(quantizer_->model()), products, *texts, study_.watch);

    knobs_.assign(layers().size(), Knob(1));
    const size_t last = layers().size() - 1;
    if (is_matrix_product(layers()[last]) && outputs_of(last) == expected.words() &&
        expected.words() >= kLeastShortlistedWords) {
      head_ = last;
      const auto noise = expected.divergence_of_noise(mean_squares(last, 1), kListedWords);
      knobs_[last] = knob_of(last, kOptionBits.size(), [&](int bits) {
        return noise.listed * noise_at(last, 8) + noise.others * noise_at(last, bits);
      });
    }
    std::vector<size_t> places;
    std::vector<NoisyLayer> noisy;
    for (size_t i = 0; i < layers().size(); ++i) {
      if (i == head_ || !is_matrix_product(layers()[i])) continue;
      places.push_back(i);
      noisy.push_back({layers()[i], mean_squares(i, noise_at(i, kProbedBits))});
    }
    const std::vector<double> divergences =
        divergences_from_noise(step, noisy, expected, *study_.evaluator, study_.watch);
    for (size_t k = 0; k < places.size(); ++k) {
      const size_t i = places[k];
      knobs_[i] = knob_of(i, kOptionBits.size() - 1, [&](int bits) {
        return divergences[k] * noise_at(i, bits) / (noise_at(i, kProbedBits) + 1e-30);
      });
    }
  }

  const Int8Weights& rounded(size_t layer, int bits) {
    Int8Weights& weights = rounded_[{layer, bits}];
    if (!weights.scales.empty()) return weights;
    const Layer& own = layers()[layer];
    const Tensor& weight = weight_of(layer);
    return weights = bits < 8
                         ? low_bit_weights(own, weight, bits, spreads_.at(own.input).factor)
                         : quantize_weights(own, weight,
                                            std::vector<double>(weight.size() / outputs_of(layer)));
  }

  Model model_for(const Choice& choice) {
    QuantizePlan plan{.tables = true, .keeps_nan = false};
    study_.watch.each("Rounding the weights", choice.size(), [&](size_t i) {
      plan.layers.push_back(choice[i] == 0 ? Precision::f32 : Precision::dynamic_int8);
      if (choice[i] > 0) quantizer_->set_weights(i, rounded(i, kOptionBits.at(choice[i])));
    });
    Model model = quantizer_->quantize(plan);
    if (head_ && has_shortlist(*head_, choice[*head_])) {
      add_shortlist(model, quantizer_->model().graph, layers()[*head_], rounded(*head_, 8),
                    kListedWords);
    }
    return model;
  }

  Study& study_;
  Runtime* runtime_;
  bool is_step_;
  // All that follows is made on first use.
  std::unique_ptr<Quantizer> quantizer_;
  std::map<std::string, InputSpread> spreads_;
  std::optional<size_t> head_;  // the output layer, if it may have a shortlist
  std::vector<Knob> knobs_;
  Choice first_choice_;
  std::map<std::pair<size_t, int>, Int8Weights> rounded_;  // by layer and bits
};

}  // namespace

std::shared_ptr<Tuner> mixed_bits(Study& study, const Target& target) {
  require(study.generates && !study.by_size && target.traits.packs_low_bits,
          "weights of few bits are for generating text faster, on a runtime that packs them.");
  require(std::ranges::any_of(find_layers(study.model.graph, {}), is_matrix_product),
          "the model has no matrix product with constant float32 weights.");
  return std::make_shared<MixedBitsTuner>(study, target.runtime);
}

}  // namespace burnish
