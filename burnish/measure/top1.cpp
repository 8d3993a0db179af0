#include "burnish/measure/top1.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

constexpr size_t kRivals = 4;
constexpr size_t kMostContests = 1024;
constexpr size_t kContestsPerSample = 8;
constexpr size_t kLeastNeighbours = 12;
// A rival that is further behind than this cannot matter, however much its logit moves.
constexpr double kFarBehind = 30;
// What the labels charge for an answer that pruning changed, on average and in the mean square.
// Most such changes turn right into wrong, and some the other way. Only forecasts use these.
constexpr double kLabelledPrice = 0.5;
constexpr double kLabelledSquare = 0.8;

// One answer against the source's next best classes.
struct Contest {
  std::array<double, kRivals> lead{};   // of the answer's logit over each rival's
  std::array<double, kRivals> loss{};   // if that rival won
  std::array<double, kRivals> shift{};  // how much the candidate shortened each lead
  size_t rivals = 0;
};

double loss_after(const Contest& contest, const Contest& moved_like, double direction) {
  double least = 0;
  double loss = 0;
  for (size_t k = 0; k < contest.rivals; ++k) {
    const double lead = contest.lead[k] - direction * moved_like.shift[k];
    if (lead >= least) continue;
    least = lead;
    loss = contest.loss[k];
  }
  return loss;
}

class Top1Meter final : public Meter {
 public:
  Top1Meter(Scores scores, Loses loses) : scores_(std::move(scores)), loses_(loses) {}

  void add(const Tensor& output, const Tensor& expected,
           const std::vector<int64_t>& label) override {
    const auto got = answers_of(output, scores_);
    const auto want = answers_of(expected, scores_);
    const bool scored = scores_.kind != ScoreKind::classes;
    const auto logits = scored ? logits_of(expected, scores_) : std::vector<std::vector<double>>();
    // Beside positions that have a label, one without is padding or the rest of a word.
    const bool labelled = std::ranges::any_of(label, [](int64_t own) { return own >= 0; });

    Loss loss{0, 0};
    double correct = 0;
    double on_labels = 0;
    for (size_t i = 0; i < want.size(); ++i) {
      if (labelled && label[i] < 0) continue;
      loss.weight += 1;
      if (labelled && want[i] == label[i]) correct += 1;
      if (got[i] == want[i]) continue;
      ++changed_;
      if (labelled) on_labels += (want[i] == label[i] ? 1 : 0) - (got[i] == label[i] ? 1 : 0);
      loss.value += scored ? losses_of(logits[i])[static_cast<size_t>(got[i])] : 1;
    }
    if (loss.weight == 0) return;
    if (labelled && loses_ == Loses::structure) loss.value = on_labels;
    losses_.push_back(loss);
    answers_ += loss.weight;
    if (labelled) {
      labelled_answers_ += loss.weight;
      correct_ += correct;
      labelled_drops_.push_back(on_labels);
    }

    if (!scored || contests_.size() >= kMostContests) return;
    const auto moved = logits_of(output, scores_);
    for (size_t i = 0; i < logits.size(); i += 1 + logits.size() / kContestsPerSample) {
      contests_.push_back(contest(logits[i], moved[i]));
    }
  }

  Reading read(double budget, size_t fresh) const override {
    // The unseen sample has as many answers as the average one, and loses them all.
    const double usual = losses_.empty() ? 1 : answers_ / static_cast<double>(losses_.size());
    Reading reading{bounded_ratio(losses_, {usual, usual})};
    reading.changed_answers = changed_;
    reading.answers = static_cast<size_t>(answers_);
    forecast(reading, fresh);
    if (labelled_drops_.empty()) return reading;
    std::vector<double> drops = labelled_drops_;
    for (double& drop : drops) drop *= static_cast<double>(drops.size()) / labelled_answers_;
    reading.labelled_drop = mean_with_bounds(drops);
    reading.source_accuracy = correct_ / labelled_answers_;
    if (reading.labelled_drop->low > budget) {
      reading.veto = strf("loses {} on the labels", percent(reading.labelled_drop->value));
    }
    return reading;
  }

 private:
  // What each class would lose as the answer.
  std::vector<double> losses_of(const std::vector<double>& logits) const {
    std::vector<double> losses(logits.size(), 1);
    if (!scores_.credible || loses_ == Loses::structure) return losses;
    const auto p = softmax(logits, scores_.temperature.value_or(1));
    const double top = std::ranges::max(p);
    for (size_t i = 0; i < p.size(); ++i) losses[i] = top - p[i];
    return losses;
  }

  Contest contest(const std::vector<double>& logits, const std::vector<double>& moved) const {
    Contest contest{.rivals = std::min(kRivals, logits.size() - 1)};
    std::vector<size_t> order(logits.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(contest.rivals) + 1,
                              std::greater(), [&](size_t i) { return logits[i]; });
    const auto losses = losses_of(logits);
    for (size_t k = 0; k < contest.rivals; ++k) {
      const size_t rival = order[k + 1];
      contest.lead[k] = std::min(kFarBehind, logits[order[0]] - logits[rival]);
      contest.shift[k] = contest.lead[k] - std::min(kFarBehind, moved[order[0]] - moved[rival]);
      contest.loss[k] = losses[rival];
    }
    return contest;
  }

  // Changed answers are too rare to search by. Applying the shifts of samples with a like lead to
  // each sample, in both directions, gives a smooth estimate of the same drop. Samples near a
  // boundary move far more than the rest, so the shifts cannot all be pooled. Only the part of a
  // shift that is not a plain scaling of the lead can change an answer.
  void forecast(Reading& reading, size_t fresh) const {
    double leads = 0;
    double along = 0;
    for (const Contest& contest : contests_) {
      for (size_t k = 0; k < contest.rivals; ++k) {
        leads += contest.lead[k] * contest.lead[k];
        along += contest.lead[k] * contest.shift[k];
      }
    }
    const double scaling = leads > 0 ? along / leads : 0;

    std::vector<Contest> sorted = contests_;
    std::ranges::sort(sorted, {}, [](const Contest& contest) { return contest.lead[0]; });
    double noise = 0;
    for (Contest& contest : sorted) {
      for (size_t k = 0; k < contest.rivals; ++k) {
        contest.shift[k] -= scaling * contest.lead[k];
        contest.lead[k] *= 1 - scaling;
        noise += contest.shift[k] * contest.shift[k];
      }
    }
    double mean = 0;
    double mean_square = 0;
    const size_t window = std::min(sorted.size(), std::max(kLeastNeighbours, sorted.size() / 16));
    const auto trials = static_cast<double>(2 * window * sorted.size());
    for (size_t i = 0; i < sorted.size(); ++i) {
      const size_t first = std::min(i - std::min(i, window / 2), sorted.size() - window);
      for (const Contest& neighbour : std::span(sorted).subspan(first, window)) {
        for (double direction : {-1, 1}) {
          const double loss = loss_after(sorted[i], neighbour, direction);
          mean += loss / trials;
          mean_square += loss * loss / trials;
        }
      }
    }
    if (loses_ == Loses::structure && answers_ > 0) {
      // Systematic errors change more answers than shifts in both directions would.
      const double changed =
          std::max(mean, std::midpoint(mean, static_cast<double>(changed_) / answers_));
      const double labelled = labelled_answers_ / answers_;
      mean = changed * std::lerp(1, kLabelledPrice, labelled);
      mean_square = changed * std::lerp(1, kLabelledSquare, labelled);
    }
    // The estimate gives way where the answers themselves show that it is too low.
    const double seen = contests_.empty() ? reading.drop.value : reading.drop.low;
    if (seen > mean) {
      mean_square = mean > 0 ? mean_square * seen / mean : seen;
      mean = seen;
    }
    reading.distance = leads > 0 ? noise / leads + 0.1 * scaling * scaling : mean * mean;
    reading.forecast =
        forecast_answers(mean, mean_square, std::max<size_t>(losses_.size(), 1), fresh);
  }

  Scores scores_;
  Loses loses_;
  std::vector<Loss> losses_;  // by sample, over its answers
  double answers_ = 0;
  size_t changed_ = 0;
  std::vector<double> labelled_drops_;  // by labelled sample, in answers
  double labelled_answers_ = 0;
  double correct_ = 0;
  std::vector<Contest> contests_;
};

}  // namespace

std::unique_ptr<Meter> top1_meter(Scores scores, Loses loses) {
  return std::make_unique<Top1Meter>(std::move(scores), loses);
}

}  // namespace burnish
