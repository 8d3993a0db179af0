#pragma once

#include <map>
#include <string>

#include "burnish/ir/evaluator.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/search/arena.h"

// How long things take, and whether there is time for them.

namespace burnish {

// Of one call of the candidate, or of the winner so far if it has not been timed.
double call_seconds(Arena& arena, Id id);
// Of one call of the float model in an ONNX runtime.
double float_seconds(Arena& arena);
// The float calls that fit this share of the time limit, at a nominal speed. What a candidate is
// fitted on then follows from the seed and the options, and not from the clock.
double planned_calls(Arena& arena, const std::vector<Layer>& layers, double share);
// To race and gate a candidate as fast as this one.
double final_seconds(Arena& arena, Id id);
// Whether such a final takes a large share of the time limit.
bool is_costly(Arena& arena, Id id);
// What remains once such a final and the report's survey have had their time.
double spare_seconds(Arena& arena, Id id);
// Whether that leaves room for so many other full races.
bool has_time_to_race(Arena& arena, Id id, int races = 1);

void note_once(Arena& arena, const std::string& note);
// Adds a note, once, that there was no time to do that.
void note_lack_of_time(Arena& arena, const std::string& what);

// By the layer's name.
using LayerWorth = std::map<std::string, double>;
double sum_of(const LayerWorth& worth);

// Each layer's share of a call, in seconds. The time of the kernels between the layers
// is spread over them. If the runtime gives no profile, a note says so and it is empty.
LayerWorth layer_seconds(Arena& arena, Id id, const fs::path& file, Evaluator& evaluator);

}  // namespace burnish
