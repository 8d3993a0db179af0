#pragma once

#include "burnish/search/arena.h"

// Which verified candidates go into the package beside the winner.

namespace burnish {

// Makes a candidate that has just passed the gate the package's first variant.
void ship_first(const Job& job, Result& result, Id id);

// A winner with fixed shapes gets its dynamic twin, so that other shapes are fast too.
void gate_dynamic_twin(Arena& arena);

// Behind a lossless winner on the engine stands the same file on a stock runtime, if that passes,
// so that the package holds the weights once.
void gate_stock_twin(Arena& arena);

// For each runtime but the winner's, gates the fastest lossy version whose margin is at least this.
// It serves an export to that runtime, and a machine that has no other.
void gate_alternates(Arena& arena, double least_margin);

// Adds those that passed, and limits each variant to the sizes that it was verified for.
void complete_shipment(const Job& job, Result& result);

}  // namespace burnish
