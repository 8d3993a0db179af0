#pragma once

#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/search/finalists.h"

namespace burnish {

// Tries each kind of int8 in each runtime. Where the fastest is unlikely to hold the budget, it
// adds versions in which the layers that lose most, for the time that they save, stay float.
std::vector<Contender> int8_contenders(Arena& arena, const Model& model, Evaluator& evaluator);

}  // namespace burnish
