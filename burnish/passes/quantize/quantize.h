#pragma once

#include <optional>
#include <vector>

#include "burnish/passes/quantize/calibrate.h"
#include "burnish/passes/quantize/weights.h"

namespace burnish {

// Static int8 needs a scale per output in DequantizeLinear; dynamic needs DynamicQuantizeLinear.
inline constexpr int64_t kStaticOpset = 13;
inline constexpr int64_t kDynamicOpset = 11;

enum class Precision {
  f32,
  static_int8,   // the input's range is calibrated
  dynamic_int8,  // it is found in each call; for matrix products only
};

struct QuantizePlan {
  std::vector<Precision> layers;
  RangeRule ranges = RangeRule::least_error;
  bool quantize_outputs = false;  // of convolutions, for a runtime that needs it

  bool operator==(const QuantizePlan&) const = default;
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

 private:
  class Rewrite;

  Model model_;
  std::vector<Layer> layers_;
  Calibration calibration_;
  std::vector<std::optional<Int8Weights>> weights_;  // by layer, made on first use
};

}  // namespace burnish
