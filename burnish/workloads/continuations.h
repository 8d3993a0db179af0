#pragma once

#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/measure/dataset.h"
#include "burnish/measure/watch.h"
#include "burnish/workloads/generator.h"

namespace burnish {

struct Continued {
  Dataset data;        // the samples of generation/teacher_forcing.h
  bool drawn = false;  // whether the user gave none of the continuations
};

struct Drawing {
  uint64_t seed = 0;
  size_t most_tokens = SIZE_MAX;  // of a continuation
};

// The chosen samples, in that order. A missing continuation is drawn from the reference's whole
// distribution: on such text no other model can expect a lower perplexity, as a sharper one could
// on greedy text.
Continued continue_prompts(const Generator& generator, Decoder& reference, const Dataset& samples,
                           const std::vector<size_t>& chosen, const Drawing& drawing, Watch& watch);

}  // namespace burnish
