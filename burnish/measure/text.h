#pragma once

#include <memory>

#include "burnish/generation/teacher_forcing.h"
#include "burnish/measure/meter.h"

// Meters for what teacher forcing gives.

namespace burnish {

// The relative rise of the perplexity, over all tokens. With `drawn`, they all come from the
// reference's own distribution.
std::unique_ptr<Meter> perplexity_meter(bool drawn = false);
// Counts the positions where greedy decoding would take another token. It adds no drop.
std::unique_ptr<Meter> regret_meter();

}  // namespace burnish
