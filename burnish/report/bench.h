#pragma once

#include <string>

#include "burnish/bench/bench.h"
#include "burnish/report/summary.h"

namespace burnish {

// The keys are in docs/formats.md.
Json bench_json(const BenchResult& bench);

Summary bench_summary(const BenchResult& bench);
// A page with a section for each table.
std::string bench_html(const Summary& summary);

}  // namespace burnish
