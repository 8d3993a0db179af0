#pragma once

#include <vector>

#include "burnish/bench/bench.h"
#include "burnish/search/trial/trials.h"

// How a bench measures its rows.

namespace burnish {

struct Trial {
  Trials& trials;
  std::vector<size_t> samples;
  size_t passes = 1;
  bool scores_labels = true;
};

// Gives the rows of a framework's runners their peak memory, which is that of this whole process.
// It is best done before anything else has been loaded.
void weigh_runners(const Trial& trial, size_t batch, std::vector<BenchRow>& rows);

// Fills in the figures, or why there are none. The first row is the source. The rows take turns on
// the same calls, in a new order each round.
void measure_rows(const Trial& trial, size_t batch, std::vector<BenchRow>& rows);

}  // namespace burnish
