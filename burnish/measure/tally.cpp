#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/metric.h"
#include "burnish/measure/text.h"
#include "burnish/measure/top1.h"

namespace burnish {
namespace {

std::unique_ptr<Meter> make_meter(Measure measure, const Metric& metric, Loses loses) {
  if (measure == Measure::top1 && metric.scores) return top1_meter(*metric.scores, loses);
  if (measure == Measure::cosine) return cosine_meter();
  if (measure == Measure::perplexity) return perplexity_meter(metric.drawn);
  if (measure == Measure::regret) return regret_meter();
  return measure == Measure::change ? change_meter() : error_meter();
}

}  // namespace

Tally::Tally(const Metric& metric, const Dataset& data, Loses loses)
    : metric_(metric), data_(data), loses_(loses) {
  if (metric.task) task_ = metric.task->meter({metric.facts, metric.claimed, metric.scores});
  for (const auto& [name, measure] : metric.outputs)
    meters_[name] = make_meter(measure, metric, loses);
}

void Tally::add_function(const TensorMap& outputs, const TensorMap& expected, const Call& call) {
  MetricFunction::Labels labels;
  for (size_t row = 0; row < call.rows; ++row) {
    const TensorMap target = data_.target(call.samples[row % call.samples.size()]);
    if (target.contains(kLabels)) labels.push_back(target.at(kLabels));
  }
  if (labels.size() < call.rows) labels.clear();
  // The user's function is owed only the shapes of the user's samples.
  custom_losses_.push_back(call.resized.empty() ? metric_.function(outputs, expected, labels) : 0);
}

void Tally::add_task(const TensorMap& outputs, const TensorMap& expected, const Call& call) {
  std::vector<Answered> samples(call.samples.size());
  for (const std::string& name : metric_.claimed) {
    const std::vector<Tensor> got = split_samples(outputs.at(name), call);
    const std::vector<Tensor> want = split_samples(expected.at(name), call);
    if (got.size() != samples.size() || want.size() != samples.size()) {
      throw InputError(
          strf("'{}' has no row for each sample of a batch, which '{}' needs.\nGive "
               "--batch 1, or choose another metric.",
               name, metric_.name));
    }
    for (size_t k = 0; k < samples.size(); ++k) {
      samples[k].outputs.push_back(got[k]);
      samples[k].expected.push_back(want[k]);
      if (got[k].shape() != want[k].shape() || !is_float(want[k].dtype())) continue;
      const std::vector<double> after = got[k].to_doubles();
      const std::vector<double> before = want[k].to_doubles();
      for (size_t i = 0; i < before.size(); ++i) {
        if (is_fill(after[i], before[i])) continue;
        task_noise_ += (after[i] - before[i]) * (after[i] - before[i]);
        task_signal_ += before[i] * before[i];
      }
    }
  }
  // A target tells of its sample at its own size.
  for (size_t k = 0; k < samples.size() && call.resized.empty(); ++k, ++task_samples_) {
    samples[k].target = data_.target(call.samples[k]);
    task_->add(samples[k]);
  }
}

void Tally::add(const TensorMap& outputs, const TensorMap& expected, const Call& call) {
  if (metric_.function) add_function(outputs, expected, call);
  if (task_) add_task(outputs, expected, call);
  for (const auto& [name, meter] : meters_) {
    const auto got = measured_samples(metric_, name, outputs.at(name), data_, call);
    const auto want = measured_samples(metric_, name, expected.at(name), data_, call);
    for (size_t k = 0; k < want.size(); ++k)
      meter->add(got[k].output, want[k].output, want[k].label);
  }
}

Reading Tally::read(double budget, size_t fresh) const {
  if (metric_.function) {
    if (!std::ranges::all_of(custom_losses_, [](double loss) { return std::isfinite(loss); })) {
      return {{1, 1, 1}, 1, {1, 0}, "your metric is not finite"};
    }
    // A loss that is mostly zero counts answers, and the next one may be a total loss.
    const auto zeros = static_cast<size_t>(std::ranges::count(custom_losses_, 0.0));
    const bool counts = 2 * zeros > custom_losses_.size() && std::ranges::max(custom_losses_) <= 1;
    return counts ? answers_reading(custom_losses_, fresh) : smooth_reading(custom_losses_);
  }
  Reading total;
  if (task_) {
    total = task_reading(*task_, loses_, metric_.trusts_labels, budget, task_samples_, fresh);
    total.distance = task_signal_ > 0 ? task_noise_ / task_signal_ : std::abs(total.drop.value);
  }
  for (const auto& [name, meter] : meters_) {
    const Reading part = meter->read(budget, fresh);
    total.drop = {std::max(total.drop.value, part.drop.value),
                  std::max(total.drop.low, part.drop.low),
                  std::max(total.drop.high, part.drop.high)};
    total.distance += part.distance;
    if (const Measure own = metric_.outputs.at(name);
        own == Measure::error || own == Measure::cosine)
      total.smooth_drop = std::max(total.smooth_drop, part.drop.value);
    total.worst_slice = std::max(total.worst_slice, part.worst_slice);
    if (part.forecast.bound >= total.forecast.bound) total.forecast = part.forecast;
    if (!part.veto.empty()) total.veto = strf("'{}' {}", name, part.veto);
    if (part.changed_answers) {
      total.changed_answers = part.changed_answers;
      total.answers = part.answers;
      total.labelled_drop = part.labelled_drop;
      total.source_accuracy = part.source_accuracy;
    }
  }
  return total;
}

}  // namespace burnish
