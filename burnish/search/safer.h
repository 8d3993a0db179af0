#pragma once

#include <vector>

#include "burnish/search/family.h"
#include "burnish/search/recipe.h"

namespace burnish {

struct SaferMeans {
  const Recipe& floats;
  bool dynamic = false;  // the family's runtime has integer kernels for dynamic ranges
  Evaluator& evaluator;
};

// Adds versions of an int8 family that lose less, until one is likely to pass the gate: first with
// remedies that cost no time, which the family then keeps, and then with the layers in float that
// lose most for the time that they save.
std::vector<Contender> make_safer(Arena& arena, Family& family, const SaferMeans& means);

}  // namespace burnish
