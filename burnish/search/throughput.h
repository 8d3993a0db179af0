#pragma once

#include <optional>

#include "burnish/search/trial/trials.h"

// A load is a batch size and a number of streams. Only the goal "throughput" varies it.

namespace burnish {

inline constexpr const char* kOverTheLimit = "over the latency limit";

// Tunes the load on the winner so far, which is lossless, and makes it the one that later
// candidates start from. Returns the row that has it, if that is a new one; it is not gated yet.
std::optional<Id> choose_load(Trials& trials);

// The same model under the load that serves most samples a second within the latency limit, or
// under the lightest if none meets it. The other loads that were tried lose.
Id tune_load(Trials& trials, Id id);

}  // namespace burnish
