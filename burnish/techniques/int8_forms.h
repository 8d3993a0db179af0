#pragma once

#include "burnish/techniques/int8_remedies.h"
#include "burnish/techniques/technique.h"

namespace burnish {

// For each layer, the fastest of the forms that were timed on a runtime that has several.
struct TimedForms {
  std::vector<Int8Form> exact;        // among those that lose nothing beyond plain int8
  std::vector<Int8Form> coarse;       // among all; the exact one, unless another is clearly faster
  std::vector<double> coarse_speeds;  // over the exact one
};

// Whether a layer of the model could run in a form that is not exact.
bool has_coarse_forms(const Model& model, const Target& target);

// Each form is timed on all the layers that can take it, within the whole model.
TimedForms time_forms(Study& study, const Target& target, const Int8Version& version);
double form_timing_seconds(const Study& study);

}  // namespace burnish
