#pragma once

#include "burnish/search/arena.h"

namespace burnish {

// The prompts that a search has time for: all, or a seeded draw.
std::vector<size_t> affordable_prompts(const Job& job);

// The search for a model that generates text, on samples with continuations.
void search_text(Arena& arena);

// Makes the result speak of the user's `count` prompts, of which these were used, and of the
// decoder's own inputs.
void describe_prompts(const Job& job, const std::vector<size_t>& prompts, size_t count,
                      Result& result);

}  // namespace burnish
