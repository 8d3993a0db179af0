#pragma once

#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/search/trial/trials.h"

namespace burnish {

// The prompts with these tokens added, of which negative ones are left out.
TensorMap continued_with(TensorMap prompts, std::vector<int64_t> tokens);

// The calibration prompts, each followed by a long text that the model draws. A fit to them has
// more to learn from than the samples' own continuations, and those can then judge it.
std::vector<TensorMap> draw_texts(Trials& trials, TextModel& model);

}  // namespace burnish
