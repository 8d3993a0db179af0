#pragma once

#include <vector>

#include "burnish/search/recipe.h"

namespace burnish {

struct LosslessField {
  Recipe recipe;  // the cleaned model, or the source if that turned out wrong
  std::vector<Id> ids;
  bool settled = false;
};

// Checks and roughly times the float32 model in each runtime. The winner so far is `original` in
// the first of them.
LosslessField screen_lossless(Arena& arena, const Recipe& original, const Recipe& cleaned);

// The speed-up of the fastest of them, before tuning.
double best_speed(const Arena& arena, const LosslessField& field);

// Tunes their settings, and crowns the fastest if it beats the winner. Only the first call counts.
void settle_lossless(Arena& arena, LosslessField& field);

}  // namespace burnish
