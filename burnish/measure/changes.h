#pragma once

#include <vector>

#include "burnish/measure/metric.h"

namespace burnish {

// Adds a call's samples to a short list of those that changed most, which stays in order.
void keep_most_changed(std::vector<SampleChange>& list, const TensorMap& outputs,
                       const TensorMap& expected, const Call& call, const Metric& metric,
                       const Dataset& data);

}  // namespace burnish
