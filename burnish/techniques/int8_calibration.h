#pragma once

#include "burnish/techniques/int8_forms.h"

namespace burnish {

// The study's model with its outliers evened out and its ranges observed, for every kind of int8.
struct Calibrated {
  explicit Calibrated(Study& study, bool fused_maps = false);

  std::shared_ptr<Quantizer> quantizer;
};

// Likewise for a runtime with int8 maps.
struct CalibratedMaps : Calibrated {
  explicit CalibratedMaps(Study& study) : Calibrated(study, true) {}

  std::optional<TimedForms> forms;  // once they are timed
};

// What making either takes.
double calibration_seconds(Study& study);

// For a model that was made from the calibrated one.
Calibration recalibrate(Study& study, const Model& model);

}  // namespace burnish
