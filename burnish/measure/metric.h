#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "burnish/ir/metric_function.h"
#include "burnish/measure/compare.h"
#include "burnish/measure/meter.h"
#include "burnish/measure/padding.h"
#include "burnish/measure/reference.h"
#include "burnish/measure/scores.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {

enum class Measure { error, change, cosine, top1, perplexity, regret };

// What "drop" means for one model: the worst of the measures of its outputs.
struct Metric {
  std::string name;  // "error", "top1", "cosine", "perplexity", a task's, or "custom"
  std::map<std::string, Measure> outputs;  // all but those that a task's metric claims
  std::optional<Scores> scores;
  MetricFunction function;
  std::optional<Padding> padding;
  bool trusts_labels = true;  // false if the source itself misses them
  bool drawn = false;         // for perplexity: every continuation was drawn from the reference
  const TaskMetric* task = nullptr;
  std::vector<std::string> claimed;
  TaskFacts facts;
};

// For a lossy candidate. The outputs that the metric decodes may differ in shape from the source's.
Difference compare(const TensorMap& outputs, const TensorMap& expected, const Metric& metric);

// One sample's part of an output, without its padding.
struct MeasuredSample {
  Tensor output;
  std::vector<int64_t> label;  // a class for each position, if these are the scores
};
std::vector<MeasuredSample> measured_samples(const Metric& metric, const std::string& name,
                                             const Tensor& output, const Dataset& data,
                                             const Call& call);

// Throws InputError unless it is a built-in metric.
void check_metric_name(const std::string& name);

// Decides how each output is measured, from the source's outputs on calls that were computed.
// `temperature` serves top1 if there are no labels.
Metric plan_metric(const std::string& name, const std::vector<ValueInfo>& outputs,
                   const Reference& reference, const Calls& calls,
                   std::optional<double> temperature = std::nullopt, const TaskFacts& facts = {});
// Whether a model with these outputs is of the kind that the metric is for.
bool suits(const std::string& metric, const std::vector<ValueInfo>& outputs);

// The output that is plainly a classifier's, whatever the metric, if there is one.
std::optional<Scores> apparent_scores(const std::vector<ValueInfo>& outputs,
                                      const Reference& reference, const Calls& calls);

// Throws InputError if a label of these samples cannot belong to the metric's scores.
void check_labels(const Metric& metric, const Reference& reference, const Call& computed,
                  const std::vector<size_t>& samples);

// A sentence if the source itself scores near chance on the labels of these calls; else empty.
std::string doubt_labels(const Metric& metric, const Reference& reference, const Calls& calls);

// Whether its drop is a share of answers, which a few samples cannot tell.
bool counts_answers(const Metric& metric);

// The least number of held-out samples, or of their queries, with which a candidate could pass.
size_t samples_needed(const Metric& metric, double budget);

std::string describe(const Metric& metric);

// A metric's meters, for one candidate.
class Tally {
 public:
  Tally(const Metric& metric, const Dataset& data, Loses loses = Loses::precision);

  void add(const TensorMap& outputs, const TensorMap& expected, const Call& call);
  Reading read(double budget, size_t fresh) const;

 private:
  void add_function(const TensorMap& outputs, const TensorMap& expected, const Call& call);
  void add_task(const TensorMap& outputs, const TensorMap& expected, const Call& call);

  const Metric& metric_;
  const Dataset& data_;
  std::map<std::string, std::unique_ptr<Meter>> meters_;
  std::vector<double> custom_losses_;
  Loses loses_;
  std::unique_ptr<TaskMeter> task_;
  size_t task_samples_ = 0;
  // The squares of the claimed outputs' errors, and of their values.
  double task_noise_ = 0;
  double task_signal_ = 0;
};

}  // namespace burnish
