#pragma once

#include "burnish/search/recipe.h"

namespace burnish {

// Hands `work` the job with these prompts alone, in this order, each with its continuation.
void with_continuations(const Job& job, const std::vector<size_t>& prompts,
                        const std::function<void(const Job&)>& work);
// Likewise with the prompts that there is time for, or with the job itself if it is one call.
// `work` fills the result, which then speaks of the user's own samples.
void with_scored_samples(const Job& job, Result& result,
                         const std::function<void(const Job&)>& work);

// A package's own graphs. Or else those of the first export that passes the gate, cleaned if that
// passes, which become the winner.
std::optional<Base> verified_text_graphs(Trials& trials);
// Times them, and starts the time limit.
void time_text_graphs(Trials& trials);
// Of the baseline and the winner.
void time_first_tokens(Trials& trials);

}  // namespace burnish
