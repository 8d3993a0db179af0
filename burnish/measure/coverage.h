#pragma once

#include <optional>

#include "burnish/measure/metric.h"

namespace burnish {

struct ClassGap {
  size_t reached = 0;  // classes that the samples show often enough
  size_t classes = 0;
};

// Whether these calls, which were computed, reach far fewer of the model's classes than a fair draw
// of as many would. A change that is fitted to them could then ruin the others unseen.
std::optional<ClassGap> find_class_gap(const Metric& metric, const Reference& reference,
                                       const Calls& calls);

}  // namespace burnish
