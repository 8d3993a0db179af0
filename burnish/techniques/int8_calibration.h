#pragma once

#include "burnish/passes/quantize/quantize.h"
#include "burnish/techniques/study.h"

namespace burnish {

// The study's model with its outliers evened out and its ranges observed, for every kind of int8.
struct Calibrated {
  explicit Calibrated(Study& study);

  std::shared_ptr<Quantizer> quantizer;
};

// What making that takes, or zero once it is made.
double calibration_seconds(Study& study);

// For a model that was made from the calibrated one.
Calibration recalibrate(Study& study, const Model& model);

}  // namespace burnish
