#pragma once

#include <optional>
#include <vector>

#include "burnish/workloads/generator.h"
#include "burnish/workloads/phases.h"

namespace burnish {

// Of generating so many tokens: any encoder, the step graph on the prompt, and that graph again for
// each further token, with a cache of the mean length. `shapes` and `batch` size the prompt, as for
// fixed_inputs().
std::vector<Phase> text_phases(const Generator& generator, const Graphs& graphs, Shapes shapes,
                               std::optional<int64_t> batch, int64_t new_tokens);

}  // namespace burnish
