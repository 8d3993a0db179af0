#pragma once

#include <vector>

#include "burnish/measure/dataset.h"
#include "burnish/measure/watch.h"

namespace burnish {

struct DistinctSamples {
  std::vector<size_t> samples;
  size_t copies = 0;  // that were passed over on the way
};

// The first `most` samples of `order` that are neither a copy nor a near-copy of an earlier one.
// Two are near if, in every input, they are far closer than independent samples would come.
DistinctSamples without_copies(const Dataset& data, const std::vector<size_t>& order, size_t most,
                               Watch& watch);

}  // namespace burnish
