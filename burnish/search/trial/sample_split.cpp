#include "burnish/search/trial/sample_split.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/measure/copies.h"

namespace burnish {
namespace {

constexpr size_t kMostCalibration = 256;
// The source may take these shares of the time limit: for any number of samples, for the usual
// thousand, and for as many as leave room for a real candidate under the budget.
constexpr double kAnyShare = 0.15;
constexpr double kUsualShare = 0.25;
constexpr double kNeededShare = 0.45;
constexpr size_t kLeastSamples = 32;

size_t affordable_samples(const Job& job, double sample_seconds, size_t needed) {
  const auto fitting = [&](double share) {
    return static_cast<size_t>(std::min(share * job.options.time_limit / sample_seconds, 1e9));
  };
  const size_t wanted =
      job.options.max_drop > 0 ? std::max<size_t>(2 * samples_for(needed), 128) : 0;
  return std::max({fitting(kAnyShare), std::min(kUsualSamples, fitting(kUsualShare)),
                   std::min(wanted, fitting(kNeededShare)), kLeastSamples});
}

}  // namespace

size_t samples_for(size_t held_out) {
  return std::min((4 * held_out + 2) / 3, held_out + kMostCalibration);
}

void split_samples(const Job& job, const std::vector<size_t>& order, bool calibrates,
                   double sample_seconds, size_t needed, Result& result) {
  const size_t most = std::min(order.size(), affordable_samples(job, sample_seconds, needed));
  DistinctSamples distinct{{order.begin(), order.begin() + static_cast<ptrdiff_t>(most)}};
  if (job.options.max_drop > 0 && !job.random_inputs)
    distinct = without_copies(job.data, order, most, job.watch);
  const std::vector<size_t>& used = distinct.samples;
  result.copies = distinct.copies;
  if (distinct.copies > 0) {
    result.notes.push_back(strf("Left out as copies or near-copies of others: {}.",
                                counted(distinct.copies, "sample")));
  }
  if (used.size() + distinct.copies < order.size()) {
    result.skipped.emplace_back("use every sample");
    result.notes.push_back(
        strf("{} of the {} samples were used, to fit the time limit.", used.size(), order.size()));
  }
  const auto calibration = static_cast<ptrdiff_t>(
      calibrates ? std::clamp<size_t>(used.size() / 4, 1, kMostCalibration) : 0);
  result.calibration.assign(used.begin(), used.begin() + calibration);
  result.held_out.assign(used.begin() + (used.size() > 1 ? calibration : 0), used.end());
}

}  // namespace burnish
