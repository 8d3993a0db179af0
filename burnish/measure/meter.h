#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "burnish/ir/tensor.h"
#include "burnish/measure/evidence.h"

namespace burnish {

// What the gate's upper bound would be on fresh samples.
struct Forecast {
  double bound = 0;
  double spread = 0;  // its standard deviation
  // Of one sample's loss, if the metric counts answers. More samples then narrow the bound.
  std::optional<double> mean;
  double variance = 0;
};

// The samples with which that bound would probably be within the budget, if any number would do.
std::optional<size_t> samples_to_pass(const Forecast& forecast, double budget);

struct Reading {
  Estimate drop;
  // A smooth measure of the damage, which roughly adds up over layers. The search goes by it.
  double distance = 0;
  Forecast forecast;
  std::string veto;  // a reason to reject the candidate whatever its drop

  std::optional<size_t> changed_answers;
  std::vector<Figure> figures;
  std::optional<Estimate> labelled_drop;
  std::optional<double> source_accuracy;
  double smooth_drop = 0;  // of the outputs whose drop a few samples can tell
  double worst_slice = 0;  // for `error`: that of the output's worst slice
  size_t answers = 0;      // as in Evidence
};

// Measures one output of one candidate. It is given a sample at a time, with equal shapes and with
// values that are not finite only where both agree.
class Meter {
 public:
  virtual ~Meter() = default;

  // `label` has a class for each position of the sample, or is empty.
  virtual void add(const Tensor& output, const Tensor& expected,
                   const std::vector<int64_t>& label) = 0;
  // The forecast is for `fresh` samples.
  virtual Reading read(double budget, size_t fresh) const = 0;
};

// A mask's fill value says nothing about the answers, and would drown all else in a sum.
inline bool is_fill(double got, double want) {
  return !std::isfinite(want) || (got == want && std::abs(want) >= 1e4);
}

// Relative L2 error, with a veto if one slice of the output is ruined.
std::unique_ptr<Meter> error_meter();
// The share of elements that changed.
std::unique_ptr<Meter> change_meter();
// One minus the cosine.
std::unique_ptr<Meter> cosine_meter();

// A reading for losses that count answers, and so are at most 1.
Reading answers_reading(const std::vector<double>& losses, size_t fresh);
// A reading for losses that vary smoothly, and so have no natural worst case.
Reading smooth_reading(const std::vector<double>& losses);
// The forecast for losses between 0 and 1 that had this mean and mean square on `seen` samples.
Forecast forecast_answers(double mean, double mean_square, size_t seen, size_t fresh);

}  // namespace burnish
