#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// What a lossy candidate does to the model, which decides what a changed answer costs.
enum class Loses {
  precision,  // it only rounds, which knows nothing of the classes
  structure,  // it removes or refits something, so its errors are systematic
};

// How one sample's outputs changed.
struct SampleChange {
  size_t sample = 0;
  double change = 0;          // the relative L2 error of its worst output
  bool other_answer = false;  // for top1
};

// The share of some of the source's results that stay, such as its "entities".
struct Figure {
  std::string name;
  double share = 0;
};

// How a candidate's answers compared with the source's.
struct Evidence {
  size_t samples = 0;
  bool held_out = false;  // measured on held-out samples, not on the calibration set
  // In the metric, with one-sided 90% bounds. Absent for a lossless candidate.
  std::optional<Estimate> drop;
  double largest_difference = 0;          // of any output element
  std::optional<size_t> changed_answers;  // for top1
  std::vector<Figure> kept;               // for a task's metric
  // On the labels, in top1 or the task's measure.
  std::optional<Estimate> labelled_drop;
  std::optional<double> source_accuracy;
  std::vector<SampleChange> most_changed;  // of held-out samples; changed answers come first
  // The budget that the gate would need to pass it; a forecast, on the calibration set.
  std::optional<double> budget_needed;
  // The held-out samples with which it would probably pass, if its drop seems within the budget.
  std::optional<size_t> held_out_needed;
  // What the metric scored: a task's queries or pictures, a class for each sample or token. Zero if
  // it does not count them.
  size_t answers = 0;
};

}  // namespace burnish
