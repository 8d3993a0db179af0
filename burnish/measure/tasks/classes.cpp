// Measures that count each class apart, and the F1 of a model that may pick several.

#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

// Of one class in one sample.
struct Overlap {
  double common = 0;
  double picked_and_wanted = 0;
};
using Overlaps = std::map<size_t, Overlap>;
using CountOverlap = Count (*)(const Overlap&);

Count as_f1(const Overlap& own) { return {2 * own.common, own.picked_and_wanted}; }
Count as_iou(const Overlap& own) { return {own.common, own.picked_and_wanted - own.common}; }

class ClassesMeter final : public CountingMeter {
 public:
  ClassesMeter(Scores scores, CountOverlap ratio) : scores_(std::move(scores)), ratio_(ratio) {}

  void add(const Answered& sample) override {
    const Tensor& expected = sample.expected[0];
    const auto got = answers_of(sample.outputs[0], scores_);
    const auto want = answers_of(expected, scores_);
    const bool weighs = scores_.credible && scores_.kind != ScoreKind::classes;
    const auto logits = weighs ? logits_of(expected, scores_) : std::vector<std::vector<double>>();
    const auto labels = sample.target.contains(kLabels)
                            ? classes_of(sample.target.at(kLabels), expected, scores_)
                            : Shape();
    std::map<Truth, std::pair<Overlaps, Overlaps>> overlaps;
    for (size_t at = 0; at < want.size(); ++at) {
      const auto before = static_cast<size_t>(want[at]);
      const auto after = static_cast<size_t>(got[at]);
      const auto score = [&](Truth truth, const std::map<size_t, double>& wanted) {
        note(overlaps[truth].first, before, wanted);
        note(overlaps[truth].second, after, wanted);
      };
      std::map<size_t, double> likely = {{before, 1}};
      score(Truth::source_answers, likely);
      if (weighs) {
        const std::vector<double> chances = softmax(logits[at], scores_.temperature.value_or(1));
        likely = {{before, chances[before]}, {after, chances[after]}};
      }
      score(Truth::source_scores, likely);
      if (!labels.empty() && labels[at] >= 0)
        score(Truth::labels, {{static_cast<size_t>(labels[at]), 1}});
    }
    for (const auto& [truth, own] : overlaps)
      count(truth, {counts_of(own.first), counts_of(own.second)});
  }

 private:
  static void note(Overlaps& overlaps, size_t picked, const std::map<size_t, double>& wanted) {
    overlaps[picked].picked_and_wanted += 1;
    for (const auto& [number, chance] : wanted) {
      overlaps[number].picked_and_wanted += chance;
      if (number == picked) overlaps[number].common += chance;
    }
  }

  std::vector<Count> counts_of(const Overlaps& overlaps) const {
    std::vector<Count> counts;
    for (const auto& [number, own] : overlaps) counts.emplace_back(ratio_(own)).of_class = number;
    return counts;
  }

  Scores scores_;
  CountOverlap ratio_;
};

// A class is picked if its logit is over 0. The labels are 0 or 1 for each class.
class MultiLabelMeter final : public CountingMeter {
 public:
  void add(const Answered& sample) override {
    const std::vector<double> got = sample.outputs[0].to_doubles();
    const std::vector<double> want = sample.expected[0].to_doubles();
    const auto f1_of = [](const std::vector<double>& logits, const std::vector<double>& wanted) {
      Overlap own;
      for (size_t i = 0; i < logits.size(); ++i) {
        own.common += logits[i] > 0 ? wanted[i] : 0;
        own.picked_and_wanted += (logits[i] > 0 ? 1 : 0) + wanted[i];
      }
      return as_f1(own);
    };
    const auto score = [&](Truth truth, const std::vector<double>& wanted) {
      count(truth, {{f1_of(want, wanted)}, {f1_of(got, wanted)}});
    };
    std::vector<double> picks;
    std::vector<double> chances;
    for (size_t i = 0; i < want.size(); ++i) {
      picks.push_back(want[i] > 0 ? 1 : 0);
      chances.push_back(want[i] > 0 || got[i] > 0 ? 1 / (1 + std::exp(-want[i])) : 0);
      are_probabilities_ &= want[i] >= 0 && want[i] <= 1;
    }
    score(Truth::source_answers, picks);
    score(Truth::source_scores, chances);
    values_ += want.size();
    if (values_ >= kTellingValues && are_probabilities_) {
      throw InputError(
          "'f1' needs logits, and the model's scores are all between 0 and 1.\nEnd the model "
          "before its Sigmoid, or choose another metric.");
    }
    if (!sample.target.contains(kLabels)) return;
    const Tensor& labels = sample.target.at(kLabels);
    if (labels.size() != want.size()) {
      throw InputError(strf(
          "'f1' needs a 0 or 1 for each of the {} classes, and a sample's labels are {}.\nGive "
          "those, or choose another metric.",
          want.size(), describe(labels)));
    }
    score(Truth::labels, labels.to_doubles());
  }

 private:
  static constexpr size_t kTellingValues = 64;

  size_t values_ = 0;
  bool are_probabilities_ = true;
};

}  // namespace

std::unique_ptr<TaskMeter> macro_f1_meter(const MeterContext& context) {
  return std::make_unique<ClassesMeter>(context.scores.value_or(Scores()), as_f1);
}

std::unique_ptr<TaskMeter> mean_iou_meter(const MeterContext& context) {
  return std::make_unique<ClassesMeter>(context.scores.value_or(Scores()), as_iou);
}

std::unique_ptr<TaskMeter> multi_label_meter(const MeterContext& /*context*/) {
  return std::make_unique<MultiLabelMeter>();
}

}  // namespace burnish
