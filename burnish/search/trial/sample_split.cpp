#include "burnish/search/trial/sample_split.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "burnish/base/format.h"
#include "burnish/base/random.h"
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
// A lossy winner usually needs so many times the fewest samples.
constexpr double kRoomySamples = 1.5;
constexpr double kMostFittedMinutes = 30;

// As many as leave room for a real candidate under the budget.
size_t wanted_samples(const Job& job, size_t needed) {
  return job.options.max_drop > 0 ? std::max<size_t>(2 * samples_for(needed), 128) : 0;
}

size_t affordable_samples(const Job& job, double sample_seconds, size_t wanted) {
  const auto fitting = [&](double share) {
    return static_cast<size_t>(std::min(share * job.time_limit / sample_seconds, 1e9));
  };
  return std::max({fitting(kAnyShare), std::min(kUsualSamples, fitting(kUsualShare)),
                   std::min(wanted, fitting(kNeededShare)), kLeastSamples});
}

}  // namespace

size_t samples_for(size_t held_out) {
  return std::min((4 * held_out + 2) / 3, held_out + kMostCalibration);
}

double roomy_samples(const Job& job, size_t needed) {
  if (job.generation() || needed == 0) return 0;
  std::vector<size_t> all(job.data.size());
  std::iota(all.begin(), all.end(), 0);
  const size_t least = samples_for(needed * all.size() / job.data.gathered(all, kItem).size());
  if (least > all.size()) return 0;
  return std::min(kRoomySamples * static_cast<double>(least), static_cast<double>(all.size()));
}

void fit_time_limit(const Job& job, double seconds_left, Result& result) {
  constexpr std::string_view kNote = "The model is slow, so the time limit was raised to";
  if (job.options.time_limit != kFittedTimeLimit || seconds_left == 0) return;
  const double minutes =
      std::min(std::ceil((job.watch.elapsed() + seconds_left) / 60), kMostFittedMinutes);
  if (60 * minutes <= job.time_limit) return;
  job.time_limit = 60 * minutes;
  std::erase_if(result.notes, [&](const std::string& note) { return note.starts_with(kNote); });
  result.notes.push_back(strf("{} {:g} minutes. --time-limit sets another.", kNote, minutes));
}

std::vector<size_t> shuffled_samples(const Dataset& data, uint64_t seed) {
  std::vector<size_t> order(data.size());
  std::iota(order.begin(), order.end(), 0);
  auto groups = data.gathered(order, kGroup);
  Random(seed).shuffle(groups);
  order.clear();
  for (const auto& group : groups) order.insert(order.end(), group.begin(), group.end());
  return order;
}

// A group's first sample stands for it.
void split_samples(const Job& job, const std::vector<size_t>& order, bool calibrates,
                   double sample_seconds, size_t needed, Result& result) {
  std::vector<size_t> firsts;
  std::map<size_t, std::vector<size_t>> groups;
  for (const auto& group : job.data.gathered(order, kGroup))
    groups[firsts.emplace_back(group.front())] = group;
  const size_t items = job.data.gathered(order, kItem).size();
  const size_t wanted = std::min(wanted_samples(job, needed * order.size() / items), order.size());
  const size_t affordable = affordable_samples(job, sample_seconds, wanted);
  const size_t most =
      std::max<size_t>(std::min(order.size(), affordable) * firsts.size() / order.size(), 1);
  DistinctSamples distinct{{firsts.begin(), firsts.begin() + static_cast<ptrdiff_t>(most)}};
  if (job.options.max_drop > 0 && !job.random_inputs)
    distinct = without_copies(job.data, firsts, most, job.watch);
  result.copies = distinct.copies;
  if (distinct.copies > 0) {
    result.notes.push_back(strf("Left out as copies or near-copies of others: {}.",
                                counted(distinct.copies, "sample")));
  }
  std::vector<size_t> used;
  for (const size_t first : distinct.samples)
    used.insert(used.end(), groups.at(first).begin(), groups.at(first).end());
  if (distinct.samples.size() + distinct.copies < firsts.size()) {
    result.skipped.emplace_back("use every sample");
    const double minutes = static_cast<double>(wanted) * sample_seconds / kNeededShare / 60;
    result.notes.push_back(
        strf("{} of the {} samples were used, to fit the time limit.{}", used.size(), order.size(),
             affordable < wanted
                 ? strf(" The budget is easier to meet with {}: give --time-limit {:.0f}m.", wanted,
                        std::ceil(minutes))
                 : ""));
  }
  const size_t calibrated =
      calibrates ? std::clamp<size_t>(used.size() / 4, 1, kMostCalibration) : 0;
  auto end = used.begin();
  while (std::cmp_less(end - used.begin(), calibrated)) end += std::ssize(groups.at(*end));
  result.calibration.assign(used.begin(), end);
  result.held_out.assign(end == used.end() ? used.begin() : end, used.end());
}

}  // namespace burnish
