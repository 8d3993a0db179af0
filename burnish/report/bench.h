#pragma once

#include <string>

#include "burnish/report/summary.h"
#include "burnish/search/bench.h"

namespace burnish {

// The keys are in docs/bench.md.
Json bench_json(const BenchResult& bench);

Summary bench_summary(const BenchResult& bench);
// A page with a section for each table.
std::string bench_html(const Summary& summary);

}  // namespace burnish
