#include "burnish/measure/tasks/task_meter.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

constexpr size_t kBootstrapDraws = 1000;
// What labels charge for a changed answer, on average. Only forecasts use it.
constexpr double kUsualLabelledPrice = 0.5;

struct Drop {
  Estimate estimate{0, 0, 1};
  double item_variance = 0;
  double source = 0;
  size_t items = 0;
};

// As bounded_ratio(), for any measure: the unseen item loses all.
Drop bounded_drop(const Scoring& scoring) {
  if (scoring.items == 0) return {};
  std::vector<double> weights(scoring.items, 1);
  const ScorePair seen = scoring.at(weights);
  const double value = seen.source - seen.candidate;
  Random random(1);
  std::vector<double> lows;
  std::vector<double> highs;
  double squares = 0;
  for (size_t draw = 0; draw < kBootstrapDraws; ++draw) {
    double sum = 0;
    for (double& weight : weights) sum += weight = random.exponential();
    const ScorePair drawn = scoring.at(weights);
    const double drop = drawn.source - drawn.candidate;
    const double unseen = unseen_weight(draw, kBootstrapDraws);
    lows.push_back(drop * sum / (sum + unseen));
    highs.push_back(lows.back() + unseen / (sum + unseen));
    squares += (drop - value) * (drop - value);
  }
  return {bounds_around(value, std::move(lows), std::move(highs)),
          squares / kBootstrapDraws * static_cast<double>(scoring.items + 1), seen.source,
          scoring.items};
}

Drop worst_drop(const TaskMeter& meter, Truth truth) {
  std::vector<Drop> drops;
  for (const Scoring& scoring : meter.scorings(truth)) drops.push_back(bounded_drop(scoring));
  return std::ranges::max(drops, {}, [](const Drop& drop) { return drop.estimate.high; });
}

double mean_ratio(const std::vector<Counts>& items, std::vector<Count> Counts::* side,
                  std::span<const double> weights) {
  std::vector<Count> sums;
  for (size_t i = 0; i < items.size(); ++i) {
    for (const Count& count : items[i].*side) {
      if (count.of_class >= sums.size()) sums.resize(count.of_class + 1);
      sums[count.of_class].hits += weights[i] * count.hits;
      sums[count.of_class].total += weights[i] * count.total;
    }
  }
  std::erase_if(sums, [](const Count& sum) { return sum.total <= 0; });
  double ratios = 0;
  for (const Count& sum : sums) ratios += sum.hits / sum.total;
  return sums.empty() ? 1 : ratios / static_cast<double>(sums.size());
}

}  // namespace

Reading task_reading(const TaskMeter& meter, Loses loses, bool trusts_labels, double budget,
                     size_t samples, size_t fresh) {
  const bool rounds = loses == Loses::precision;
  const Drop own = worst_drop(meter, rounds ? Truth::source_scores : Truth::source_answers);
  const Drop labelled = trusts_labels ? worst_drop(meter, Truth::labels) : Drop();
  const bool by_labels = !rounds && 2 * labelled.items > own.items;
  Reading reading{by_labels ? labelled.estimate : own.estimate};
  reading.figures = meter.figures();
  reading.answers = by_labels ? labelled.items : own.items;
  if (labelled.items > 0) {
    reading.labelled_drop = labelled.estimate;
    reading.source_accuracy = labelled.source;
    if (labelled.estimate.low > budget)
      reading.veto = strf("loses {} on the labels", percent(labelled.estimate.value));
  }
  if (own.items == 0) return reading;
  const double mean = std::max(own.estimate.value, 0.0) * (by_labels ? kUsualLabelledPrice : 1);
  reading.forecast = forecast_answers(mean, own.item_variance + mean * mean, own.items,
                                      std::max<size_t>(fresh * own.items / samples, 1));
  return reading;
}

Scoring scoring_of(std::vector<Counts> items) {
  const size_t count = items.size();
  return {count, [items = std::move(items)](std::span<const double> weights) {
            return ScorePair{mean_ratio(items, &Counts::source, weights),
                             mean_ratio(items, &Counts::candidate, weights)};
          }};
}

void CountingMeter::count_kept(const char* name, double kept, double all) {
  kept_[name].hits += kept;
  kept_[name].total += all;
}

std::vector<Figure> CountingMeter::figures() const {
  std::vector<Figure> figures;
  for (const auto& [name, count] : kept_) add_share(figures, name, count.hits, count.total);
  return figures;
}

void add_share(std::vector<Figure>& figures, std::string name, double kept, double all) {
  if (all > 0) figures.push_back({std::move(name), kept / all});
}

std::vector<std::vector<double>> rows_of_logits(const Tensor& output, std::string_view metric) {
  if (output.rank() != 3 || output.shape()[0] != 1 || output.shape()[2] < 1) {
    throw InputError(
        strf("'{}' needs scores as [batch, positions, classes], and a sample's are {}.\nChoose "
             "another metric.",
             metric, describe(output)));
  }
  const std::vector<double> values = output.to_doubles();
  std::vector<std::vector<double>> rows;
  for (auto at = values.begin(); at != values.end(); at += output.shape()[2])
    rows.emplace_back(at, at + output.shape()[2]);
  return rows;
}

}  // namespace burnish
