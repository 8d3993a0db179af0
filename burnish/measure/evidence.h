#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace burnish {

struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// How one sample's outputs changed.
struct SampleChange {
  size_t sample = 0;
  double change = 0;  // the relative L2 error of its worst output
  // For top1: the source's answer and the candidate's, at the first position where they differ.
  std::optional<int64_t> from;
  std::optional<int64_t> to;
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
  std::vector<SampleChange> most_changed;  // of held-out samples; changed answers come first
  // The budget that the gate would need to pass it; a forecast, on steering samples.
  std::optional<double> budget_needed;
};

}  // namespace burnish
