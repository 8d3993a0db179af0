#pragma once

#include <cmath>
#include <memory>

#include "burnish/generation/teacher_forcing.h"
#include "burnish/measure/meter.h"

// Meters for what teacher forcing gives.

namespace burnish {

// On tokens that the source drew, exp(-rise) has the mean 1 for any rise of their surprise. So this
// has the same mean as the rise, with far less noise where that is small.
inline double steadied_rise(double rise) { return rise + std::expm1(-rise); }

// The relative rise of the perplexity, over all tokens. With `drawn`, they all come from the
// reference's own distribution.
std::unique_ptr<Meter> perplexity_meter(bool drawn = false);
// Counts the positions where greedy decoding would take another token. It adds no drop.
std::unique_ptr<Meter> regret_meter();

}  // namespace burnish
