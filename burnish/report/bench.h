#pragma once

#include <string>
#include <vector>

#include "burnish/runtime/json.h"
#include "burnish/search/bench.h"

namespace burnish {

// The keys are in docs/bench.md.
Json bench_json(const BenchResult& bench);

struct BenchTable {
  std::string title;
  std::vector<std::vector<std::string>>
      rows;                 // the header first; a column with no figure is left out
  size_t first_figure = 0;  // the columns before it, and "Remark", are words
};

// What all forms show. Every string is printable.
struct BenchView {
  std::string source;
  std::string processor;
  std::string job;
  std::vector<BenchTable> tables;
  std::vector<std::string> legend;
  std::vector<std::string> notes;
};

BenchView bench_view(const Json& bench);

std::string bench_text(const BenchView& view);
std::string bench_markdown(const BenchView& view);
std::string bench_html(const BenchView& view);

}  // namespace burnish
