#include "burnish/measure/changes.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr size_t kListed = 10;

double relative_error(const Tensor& output, const Tensor& expected) {
  if (output == expected) return 0;
  if (output.shape() != expected.shape()) return 1;
  const std::vector<double> got = output.to_doubles();
  const std::vector<double> want = expected.to_doubles();
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (!std::isfinite(want[i])) continue;
    error += (got[i] - want[i]) * (got[i] - want[i]);
    size += want[i] * want[i];
  }
  return error == 0 ? 0 : std::sqrt(error / (size > 0 ? size : error));
}

}  // namespace

void keep_most_changed(std::vector<SampleChange>& list, const TensorMap& outputs,
                       const TensorMap& expected, const Call& call, const Metric& metric,
                       const Dataset& data) {
  std::vector<SampleChange> items;
  items.reserve(call.samples.size());
  for (size_t sample : call.samples) items.push_back({sample});
  for (const auto& [name, whole] : expected) {
    const auto got = measured_samples(metric, name, outputs.at(name), data, call);
    const auto want = measured_samples(metric, name, whole, data, call);
    for (size_t k = 0; k < std::min({got.size(), want.size(), items.size()}); ++k) {
      items[k].change = std::max(items[k].change, relative_error(got[k].output, want[k].output));
      if (!metric.scores || metric.scores->output != name) continue;
      items[k].other_answer =
          answers_of(got[k].output, *metric.scores) != answers_of(want[k].output, *metric.scores);
    }
  }
  std::ranges::copy_if(items, std::back_inserter(list),
                       [](const SampleChange& item) { return item.change > 0; });
  std::ranges::stable_sort(list, std::greater(), [](const SampleChange& item) {
    return std::pair(item.other_answer, item.change);
  });
  list.resize(std::min(list.size(), kListed));
}

}  // namespace burnish
