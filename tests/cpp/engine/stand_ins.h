#pragma once

#include <vector>

#include "burnish/engine/kernels/table.h"

namespace burnish::engine {

// The sets that run on this processor, and x86's wider ones with their few instructions in plain
// C++, so that their logic is tested on any.
std::vector<KernelSet> testable_sets();

}  // namespace burnish::engine
