#pragma once

#include <optional>

#include "burnish/search/trial/trials.h"

namespace burnish {

// Here "faster" means better at the job's goal, as Trials::speed measures it.

// A candidate's settings with that change, if it can have it.
std::optional<Settings> with_fixed_shapes(Trials& trials, Id id);
std::optional<Settings> with_half_the_threads(Trials& trials, Id id);
// Of a candidate and a timed twin of it, the slower loses, and in a tie the twin. A twin of the
// winner that may be faster stays in the running, to challenge it.
void keep_the_faster(Trials& trials, Id id, Id twin);

// Whether the candidate is faster than the winner so far. If it is not, it loses. A lossless one
// needs only a tie with a lossy one. For throughput, its settings may first change to a better
// load, and meeting the latency limit comes before speed.
bool challenges(Trials& trials, Id id);
// Gates the candidate on the held-out samples, and finds the sizes beyond theirs that it may serve.
bool gate_candidate(Trials& trials, Id id);
// If it passes that, it is the winner.
bool make_winner(Trials& trials, Id id);

// One lucky race can make a winner. The original wins back if all of the winner's races
// together show a tie.
void confirm_winner(const Job& job, Result& result);

// A candidate that lost one race may look no slower than the winner over all of its races.
// This gives it a reason that agrees with its figures.
void explain_close_losses(Result& result);

}  // namespace burnish
