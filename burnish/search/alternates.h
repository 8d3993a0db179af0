#pragma once

#include "burnish/search/arena.h"

namespace burnish {

// For each runtime but the winner's, gates the fastest lossy version that is likely to pass, and
// ships it before the lossless one. It serves an export to that runtime, and a machine that has no
// other. Each is one test of its own, chosen on the steering samples.
void ship_alternates(Arena& arena);

}  // namespace burnish
