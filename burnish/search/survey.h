#pragma once

#include "burnish/search/arena.h"

namespace burnish {

// The share of the time limit that a search leaves for the survey.
inline constexpr double kSurveyShare = 0.02;

// Measures what the report explains the result with: the layers of `first` and of what is shipped,
// and how the baseline and the winner serve. It decides nothing, and leaves out what time is too
// short for.
void survey(Arena& arena, Id first);

}  // namespace burnish
