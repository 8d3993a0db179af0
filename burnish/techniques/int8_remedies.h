#pragma once

#include "burnish/passes/quantize/quantize.h"
#include "burnish/techniques/study.h"

namespace burnish {

struct Int8Version {
  std::shared_ptr<Quantizer> quantizer;
  QuantizePlan plan;
  Runtime* runtime;            // that computes it as the plan means it
  std::vector<double> damage;  // by layer, what it does alone; empty until measured
};

// Each of these may plan with `seconds`. Those that return a bool say whether they changed it.

// Takes the rule for static ranges that does the least damage.
bool choose_ranges(Study& study, Int8Version& version);
// Where there is no time for each layer, neighbours are measured together and share the blame.
void measure_layers(Study& study, Int8Version& version, double seconds);
// Rounds the worst layers again, gives them dynamic ranges if `dynamic`, and corrects the biases.
// Each is kept if it helps. The layers must have been measured.
bool refine(Study& study, Int8Version& version, bool dynamic, double seconds);

// The least that so many trials of a plan take.
double trial_seconds(const Study& study, double trials);

}  // namespace burnish
