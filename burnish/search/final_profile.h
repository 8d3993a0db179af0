#pragma once

#include "burnish/search/trial/trials.h"

namespace burnish {

// Measures what the report explains the result with: the layers of `first` and of what is shipped,
// and how the baseline and the winner serve. It decides nothing, and leaves out what time is too
// short for.
void profile_result(Trials& trials, Id first);

}  // namespace burnish
