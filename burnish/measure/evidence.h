#pragma once

#include <cstddef>
#include <optional>

namespace burnish {

struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// How a candidate's answers compared with the source's.
struct Evidence {
  size_t samples = 0;
  bool held_out = false;  // measured on held-out samples, not on those that steered the search
  // In the metric, with one-sided 90% bounds. Absent for a lossless candidate.
  std::optional<Estimate> drop;
  double largest_difference = 0;  // of any output element
  // For top1 only.
  std::optional<size_t> changed_answers;
  std::optional<Estimate> labelled_drop;
  std::optional<double> source_accuracy;
};

}  // namespace burnish
