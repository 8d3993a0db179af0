#pragma once

#include "burnish/measure/meter.h"
#include "burnish/measure/scores.h"

namespace burnish {

// The loss of accuracy. Rounding is priced at the expected drop, p[source's answer] - p[candidate's
// answer] with the source's probabilities p, and labels can veto. A change of structure is priced
// by the labels. Where p is not credible, or there is no label, a changed answer counts in full.
std::unique_ptr<Meter> top1_meter(Scores scores, Loses loses = Loses::precision);

}  // namespace burnish
