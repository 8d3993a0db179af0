#pragma once

#include "burnish/search/trial/trials.h"

// Which verified candidates go into the package beside the winner.

namespace burnish {

// Makes a candidate that has just passed the gate the package's first variant.
void ship_first(const Job& job, Result& result, Id id);

// The merit above which a candidate like this would be shipped beside the winner, or zero. There is
// a place for the best lossy version on each other runtime, which serves an export to it, and for a
// faster lossless one, which serves the sizes that the winner does not.
double side_bar(Trials& trials, const Candidate& like);

// A winner with fixed shapes gets its dynamic twin, so that other shapes are fast too. Behind a
// lossless winner on a runtime of Burnish's own stands the same file on a stock one, so that the
// package holds the weights once.
void gate_twins(Trials& trials);

// Adds those that passed, and limits each variant to the sizes that it was verified for.
void complete_shipment(const Job& job, Result& result);

}  // namespace burnish
