#pragma once

#include <vector>

#include "burnish/search/family.h"

namespace burnish {

// Spends what is left of the budget. It measures what pruning, merging tokens and each int8 layer
// save and cost, and builds bolder and bolder versions of the family, each with the most saving for
// its damage. They and the `waiting` finalists are gated from the safest to the boldest, until one
// fails or the time is up. What is built depends on the steering samples alone.
//
// `floats` is the model of a family without a quantizer.
void climb_ladder(Arena& arena, Family family, const Model& floats, std::vector<Contender> waiting,
                  Evaluator& evaluator);

}  // namespace burnish
