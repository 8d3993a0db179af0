// What a Quantizer knows of its layers, and how that carries over to a changed model.

#include <algorithm>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/quantize/quantize.h"

namespace burnish {

Quantizer::Quantizer(Model model, std::vector<Layer> layers, Calibration calibration)
    : model_(std::move(model)),
      layers_(std::move(layers)),
      calibration_(std::move(calibration)),
      weights_(layers_.size()),
      shifts_(layers_.size()) {
  const auto unsteady = values_of_unsteady_rank(model_);
  for (Layer& layer : layers_) {
    if (unsteady.contains(layer.input)) layer.input_rank = 0;
  }
}

bool Quantizer::is_calibrated(size_t layer) const {
  const Layer& wanted = layers_[layer];
  return !calibration_.values.at(wanted.input).empty() &&
         !(wanted.is_conv && calibration_.values.at(wanted.activated).empty());
}

const Int8Weights& Quantizer::weights_of(size_t layer, int span) {
  auto& weights = weights_[layer];
  if (!weights.contains(span)) {
    weights[span] =
        quantize_weights(layers_[layer], model_.graph.constants.at(layers_[layer].weight),
                         calibration_.input_means[layer], {}, span);
  }
  return weights.at(span);
}

size_t Quantizer::place_of(const std::string& name) const {
  const auto found = std::ranges::find(layers_, name, &Layer::name);
  if (found != layers_.end()) return static_cast<size_t>(found - layers_.begin());
  const size_t role = name.rfind('+');
  if (role == std::string::npos) throw InternalError(strf("the layer '{}' is new.", name));
  return place_of(name.substr(0, role));
}

Quantizer Quantizer::for_model(Model model, std::optional<Calibration> calibration) const {
  std::vector<Layer> layers = find_layers(model.graph, {});
  const bool recalibrated = calibration.has_value();
  Quantizer other(std::move(model), std::move(layers),
                  std::move(calibration).value_or(Calibration()));
  for (size_t i = 0; i < other.layers_.size(); ++i) {
    Layer& layer = other.layers_[i];
    const size_t before = place_of(layer.name);
    const Layer& old = layers_[before];
    layer.input_rank = old.input_rank;
    layer.multiplications = old.multiplications;
    if (other.model_.graph.constants.at(layer.weight).data() ==
        model_.graph.constants.at(old.weight).data()) {
      other.weights_[i] = weights_[before];
      other.shifts_[i] = shifts_[before];
    }
    if (recalibrated) continue;
    auto& values = other.calibration_.values;
    values[layer.input] = calibration_.values.at(old.input);
    if (layer.is_conv) values[layer.activated] = calibration_.values.at(old.activated);
    other.calibration_.input_means.push_back(calibration_.input_means[before]);
  }
  return other;
}

QuantizePlan Quantizer::plan_for(const Quantizer& other, QuantizePlan plan) const {
  const std::vector<Precision> before = std::exchange(plan.layers, {});
  const std::vector<Int8Form> forms = std::exchange(plan.forms, {});
  for (size_t i = 0; i < other.layers_.size(); ++i) {
    const size_t own = place_of(other.layers_[i].name);
    Precision precision = other.is_calibrated(i) ? before[own] : Precision::f32;
    for (size_t k = 0; k < layers_.size(); ++k) {
      const bool joined = layers_[k].input == layers_[own].input &&
                          std::ranges::count(other.layers_, layers_[k].name, &Layer::name) == 0;
      if (joined && precision != Precision::f32 && before[k] != Precision::static_int8)
        precision = before[k];
    }
    plan.layers.push_back(precision);
    if (!forms.empty()) plan.forms.push_back(forms[own]);
  }
  return plan;
}

}  // namespace burnish
