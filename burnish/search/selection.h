#pragma once

#include <optional>
#include <vector>

#include "burnish/search/arena.h"

namespace burnish {

// Here "faster" means better at the job's goal, as Arena::speed measures it.

// The fastest of the candidates that are still in the running. They come in order of faithfulness,
// and a tie goes to the earlier one. The others lose.
std::optional<Id> fastest(Arena& arena, const std::vector<Id>& ids);

// Tries the candidate with fixed shapes, and returns the faster.
Id tune_shapes(Arena& arena, Id id);
// Likewise with fewer threads, or for throughput with other batch sizes and streams.
Id tune_threads(Arena& arena, Id id);

// Whether the candidate is faster than the winner so far. If it is not, it loses. For throughput,
// its settings may first change to a better load, and meeting the latency limit comes before speed.
bool challenges(Arena& arena, Id id);
// Gates the candidate on the held-out samples, and finds the sizes beyond theirs that it may serve.
bool verify(Arena& arena, Id id);
// If it passes that, it is the winner.
bool crown(Arena& arena, Id id);

// One lucky race can crown a candidate. The original wins back if all of the winner's races
// together show a tie.
void confirm_winner(const Job& job, Result& result);

}  // namespace burnish
