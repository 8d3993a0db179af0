#pragma once

#include "burnish/search/recipe.h"

namespace burnish {

// The prompts that a search has time for: all, or a seeded draw.
std::vector<size_t> affordable_prompts(const Job& job);

// Hands `work` the job with these prompts alone, in this order, each with its continuation.
void with_continuations(const Job& job, const std::vector<size_t>& prompts,
                        const std::function<void(const Job&)>& work);

// The graphs of the first export that passes the gate, cleaned if that passes. They become the
// winner.
std::optional<Base> verified_text_graphs(Trials& trials);
// Times them in each runtime, and starts the time limit.
std::vector<Version> time_text_graphs(Trials& trials, const Base& graphs);
// Of the baseline and the winner.
void time_first_tokens(Trials& trials);

// Makes the result speak of the user's `count` prompts, of which these were used, and of the
// decoder's own inputs.
void describe_prompts(const Job& job, const std::vector<size_t>& prompts, size_t count,
                      Result& result);

}  // namespace burnish
