#pragma once

#include "burnish/measure/meter.h"
#include "burnish/measure/scores.h"

namespace burnish {

// The expected drop, p[source's answer] - p[candidate's answer] with the source's probabilities p,
// or the share of changed answers where p is not credible. Labels can veto.
std::unique_ptr<Meter> top1_meter(Scores scores);

}  // namespace burnish
