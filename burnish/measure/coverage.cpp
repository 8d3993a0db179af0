#include "burnish/measure/coverage.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace burnish {
namespace {

constexpr size_t kMostCoverageCalls = 4000;
// A class is reached by this part of its fair share of the samples, and always by so many.
constexpr double kShareToReach = 0.25;
constexpr double kSamplesToReach = 20;
// Of the classes that a fair draw would reach, unless it is all but sure to reach each.
constexpr double kLeastReached = 0.92;
constexpr double kMissesByChance = 0.01;
// Mistakes scatter over the classes that the samples lack, but are seldom among the clear answers.
constexpr double kUnclearShare = 0.25;

struct Sighting {
  std::set<int64_t> classes;
  double lead = INFINITY;  // of the answer over the next class, if it is a sample's only one
};

Sighting sighting_of(const MeasuredSample& sample, const Scores& scores) {
  Sighting sighting;
  for (const int64_t label : sample.label) {
    if (label >= 0) sighting.classes.insert(label);
  }
  if (!sighting.classes.empty()) return sighting;
  const std::vector<int64_t> answers = answers_of(sample.output, scores);
  sighting.classes.insert(answers.begin(), answers.end());
  if (answers.size() != 1 || scores.kind == ScoreKind::classes) return sighting;
  std::vector<double> logits = logits_of(sample.output, scores).front();
  if (logits.size() < 2) return sighting;
  std::ranges::partial_sort(logits, logits.begin() + 2, std::greater());
  sighting.lead = logits[0] - logits[1];
  return sighting;
}

void drop_unclear(std::vector<Sighting>& sightings) {
  std::ranges::stable_sort(sightings, {}, &Sighting::lead);
  const auto guessed =
      std::ranges::count_if(sightings, [](auto& own) { return own.lead < INFINITY; });
  sightings.erase(sightings.begin(),
                  sightings.begin() + std::lround(kUnclearShare * static_cast<double>(guessed)));
}

// That a Poisson count with this mean is at least `least`.
double chance_of_at_least(double least, double mean) {
  double below = 0;
  double term = std::exp(-mean);
  for (int count = 0; count < least; ++count) {
    below += term;
    term *= mean / (count + 1);
  }
  return std::clamp(1 - below, 0.0, 1.0);
}

}  // namespace

std::optional<ClassGap> find_class_gap(const Metric& metric, const Reference& reference,
                                       const Calls& calls) {
  if (!metric.scores) return std::nullopt;
  const Scores& scores = *metric.scores;
  std::vector<Sighting> sightings;
  size_t classes = 2;
  for (const Call& call : std::span(calls).first(std::min(calls.size(), kMostCoverageCalls))) {
    const Tensor output = reference.outputs(call).at(scores.output);
    for (const auto& sample :
         measured_samples(metric, scores.output, output, reference.data(), call)) {
      if (sample.output.size() == 0) continue;
      sightings.push_back(sighting_of(sample, scores));
      classes = std::max(classes, class_count(sample.output, scores));
    }
  }
  drop_unclear(sightings);
  std::map<int64_t, double> counts;
  for (const Sighting& sighting : sightings) {
    for (const int64_t own : sighting.classes) counts[own] += 1;
  }
  const auto all = static_cast<double>(std::max(classes, counts.size()));
  const double fair = static_cast<double>(sightings.size()) / all;
  const double least = std::clamp(std::floor(kShareToReach * fair), 1.0, kSamplesToReach);
  const double chance = chance_of_at_least(least, fair);
  const auto reached =
      std::ranges::count_if(counts, [&](auto& own) { return own.second >= least; });
  const double spread = std::sqrt(all * chance * (1 - chance));
  const bool is_sure = all * (1 - chance) < kMissesByChance;
  if (static_cast<double>(reached) >= (is_sure ? all : kLeastReached * all * chance - 2 * spread))
    return std::nullopt;
  return ClassGap{static_cast<size_t>(reached), static_cast<size_t>(all)};
}

}  // namespace burnish
