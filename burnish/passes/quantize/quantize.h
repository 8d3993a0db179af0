#pragma once

#include <map>
#include <optional>
#include <vector>

#include "burnish/passes/quantize/calibrate.h"
#include "burnish/passes/quantize/weights.h"

namespace burnish {

// Static int8 needs a scale per output in DequantizeLinear; dynamic needs negative axes.
inline constexpr int64_t kStaticOpset = 13;
inline constexpr int64_t kDynamicOpset = 11;

enum class Precision {
  f32,
  static_int8,   // the input's range is calibrated
  dynamic_int8,  // it is found for each row of a matrix product, or each sample of an LSTM
};

// What only the engine makes use of.
struct Int8Form {
  int span = 2;        // as quantize_weights() takes it
  std::string method;  // of its node

  bool operator==(const Int8Form&) const = default;
};

struct QuantizePlan {
  std::vector<Precision> layers;
  RangeRule ranges = RangeRule::least_error;
  bool quantize_outputs = false;  // of convolutions, for a runtime that needs it
  bool as_convolutions = false;   // static matrix products are written as 1x1 convolutions
  bool tables = false;            // large embeddings are stored in int8 too
  // As TensorRT needs it: static activations are int8 with a zero point of 0, and biases are float.
  bool symmetric = false;
  bool keeps_nan = true;  // static layers are guarded; needless if no caller supplies the floats
  // For a runtime that rounds each convolution's sums as it makes them, so that only values which
  // an int8 layer reads are rounded.
  bool fused_maps = false;
  std::vector<Int8Form> forms;  // by layer; may be empty

  Int8Form form_of(size_t layer) const { return forms.empty() ? Int8Form() : forms[layer]; }
};

// A calibrated model, from which int8 versions are made: u8 activations, and int8 weights with a
// scale per output and a corrected bias.
class Quantizer {
 public:
  Quantizer(Model model, std::vector<Layer> layers, Calibration calibration);

  const Model& model() const { return model_; }
  const std::vector<Layer>& layers() const { return layers_; }
  // False for a layer whose activations were never finite.
  bool is_calibrated(size_t layer) const;

  Model quantize(const QuantizePlan& plan);
  // In place of its own rounding, for the usual form.
  void set_weights(size_t layer, Int8Weights weights) {
    weights_[layer][Int8Form().span] = std::move(weights);
  }

  // Rounds these layers' weights again, each with the errors of those before it made up for, by the
  // covariance of the layer's inputs on so many calls (after arXiv 2210.17323).
  void compensate_rounding(std::vector<size_t> layers, Evaluator& evaluator, size_t calls,
                           const std::function<void()>& after_layer);
  // Shifts each int8 layer's bias in turn, until its outputs' means are what they are in float.
  void correct_biases(const QuantizePlan& plan, Evaluator& evaluator, size_t calls,
                      const std::function<void()>& after_layer);

  // For a model made from this one, whose layers kept their names. What was found out about a layer
  // carries over as far as its weights are the same. If channels went, it needs a new calibration.
  Quantizer for_model(Model model, std::optional<Calibration> calibration = std::nullopt) const;
  // The plan for such a model. Layers that were joined take the most precise of their precisions.
  QuantizePlan plan_for(const Quantizer& other, QuantizePlan plan) const;

 private:
  class Rewrite;

  const Int8Weights& weights_of(size_t layer, int span);
  size_t place_of(const std::string& name) const;

  Model model_;
  std::vector<Layer> layers_;
  Calibration calibration_;
  std::vector<std::map<int, Int8Weights>> weights_;         // by layer and span, made on first use
  std::vector<std::map<int, std::vector<double>>> shifts_;  // likewise, of its bias; may be empty
};

}  // namespace burnish
