#pragma once

#include <vector>

#include "burnish/search/recipe.h"

namespace burnish {

// Tuning seldom gains more than this.
inline constexpr double kTuningGain = 1.4;

struct LosslessField {
  Recipe recipe;  // the one that lossy candidates start from
  std::vector<Id> ids;
  bool settled = false;
};

// Checks and roughly times the float32 model in each runtime. `original_id` is `original` in
// the reference runtime.
LosslessField screen_lossless(Arena& arena, const Recipe& original, Id original_id,
                              const Recipe& cleaned);

// Likewise for a further recipe, which becomes the field's if it is right and faster.
void screen_also(Arena& arena, LosslessField& field, const Recipe& recipe);

// The speed-up of the fastest of them, before tuning.
double best_speed(const Arena& arena, const LosslessField& field);

// Tunes their settings and form, and crowns the fastest if it beats the winner. Only the first call
// counts.
void settle_lossless(Arena& arena, LosslessField& field);

}  // namespace burnish
