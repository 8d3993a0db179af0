#pragma once

#include <vector>

#include "burnish/search/family.h"
#include "burnish/search/recipe.h"

namespace burnish {

struct Int8Field {
  std::vector<Contender> contenders;
  std::optional<Family> best;  // the family of the fastest that may well hold the budget
};

// Tries each kind of int8 in each runtime. Where the fastest is unlikely to hold the budget, it
// adds safer versions. With `gates_early`, a safe version on the engine is gated before any other
// is tried.
Int8Field try_int8(Arena& arena, const Recipe& recipe, Evaluator& evaluator, bool gates_early);

}  // namespace burnish
