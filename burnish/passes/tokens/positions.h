#pragma once

#include "burnish/ir/graph.h"

namespace burnish {

// A text model's step keeps only its last position for the logits. This keeps up to so many, to be
// learned from; its first output then has an axis for them.
Model with_last_positions(Model step, int64_t count = INT32_MAX);

}  // namespace burnish
