#include "burnish/measure/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

using Rows = std::vector<std::vector<double>>;

// Temperatures run from 1/4 to 16, with 8 steps in each doubling.
constexpr int kStepsPerDoubling = 8;
constexpr int kColdestStep = -2 * kStepsPerDoubling;
constexpr int kHottestStep = 4 * kStepsPerDoubling;
constexpr size_t kLeastLabels = 30;
constexpr size_t kMostWork = 100'000'000;  // exponentials
constexpr size_t kFittedPositions = 16;    // of one sample
// Below this the probabilities are nearly flat, and any change of answer would look free.
constexpr double kLeastConfidence = 0.25;

Rows rows_along(const Tensor& sample, size_t axis) {
  const auto values = sample.to_doubles();
  if (values.empty()) return {};
  const Shape& shape = sample.shape();
  const size_t classes = axis < shape.size() ? static_cast<size_t>(shape[axis]) : 1;
  size_t inner = 1;
  for (size_t i = axis + 1; i < shape.size(); ++i) inner *= static_cast<size_t>(shape[i]);
  Rows rows(values.size() / classes, std::vector<double>(classes));
  for (size_t i = 0; i < values.size(); ++i) {
    rows[i / (classes * inner) * inner + i % inner][i / inner % classes] = values[i];
  }
  return rows;
}

template <typename Test>
bool every_row(const std::vector<Tensor>& samples, size_t axis, const Test& test) {
  return std::ranges::all_of(samples, [&](const Tensor& sample) {
    return std::ranges::all_of(rows_along(sample, axis), test);
  });
}

bool in_unit_range(const std::vector<double>& row) {
  return std::ranges::none_of(row, [](double value) { return value < 0 || value > 1; });
}

// Shares of one, or of a hundred.
bool is_distribution(const std::vector<double>& row) {
  const double sum = std::accumulate(row.begin(), row.end(), 0.0);
  if (std::isnan(sum)) return true;
  return row.size() > 1 && std::ranges::min(row) >= 0 &&
         (std::abs(sum - 1) < 0.01 || std::abs(sum - 100) < 1);
}

// Last in [batch, classes] and [batch, tokens, classes]; second in [batch, classes, height, width].
size_t usual_class_axis(const Shape& shape) {
  if (shape.empty()) return 0;
  const bool only_last = element_count(shape) == shape.back();
  return shape.size() <= 3 || only_last ? shape.size() - 1 : 1;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Whether a map of these sizes is one of the inputs' maps at some scale, give or take a border.
bool is_scaled_input(const Shape& sizes, const std::vector<Shape>& inputs) {
  return std::ranges::any_of(inputs, [&](const Shape& input) {
    for (size_t first = 1; first + sizes.size() <= input.size(); ++first) {
      std::vector<double> scales;
      for (size_t i = 0; i < sizes.size(); ++i)
        scales.push_back(static_cast<double>(sizes[i]) / static_cast<double>(input[first + i]));
      if (std::ranges::max(scales) < 1.1 * std::ranges::min(scales)) return true;
    }
    return false;
  });
}

bool has_channels_last(const Shape& input) {
  return input.size() > 3 && input.back() <= 4 && input[1] > 4;
}

// The classes are second or last. The number of them never varies, and the other axes are those of
// the labels, or of the image. If nothing else tells, they stand where its channels do.
size_t class_axis(const std::vector<Tensor>& samples, const ShapeHints& hints) {
  const Shape& shape = samples.front().shape();
  const size_t usual = usual_class_axis(shape);
  if (shape.size() < 3) return usual;
  const size_t other = usual == 1 ? shape.size() - 1 : 1;
  const auto positions = [&](size_t axis) {
    Shape rest = shape;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(axis));
    rest.erase(rest.begin());
    return rest;
  };
  const auto clues = [&](size_t axis) {
    const bool is_constant = std::ranges::all_of(samples, [&](const Tensor& sample) {
      return sample.rank() != shape.size() || sample.shape()[axis] == shape[axis];
    });
    const bool fits_labels =
        !hints.label.empty() && without_ones(positions(axis)) == without_ones(hints.label);
    const bool is_map = shape.size() > 3 && without_ones(shape).size() > 1;
    return std::tuple(is_constant, fits_labels,
                      is_map && is_scaled_input(positions(axis), hints.inputs),
                      is_map && axis > 1 && std::ranges::any_of(hints.inputs, has_channels_last));
  };
  return clues(other) > clues(usual) ? other : usual;
}

size_t axis_in(const Tensor& sample, const Scores& scores) {
  return std::max(scores.axis + sample.rank(), scores.rank) - scores.rank;
}

// How far the top probability is along the way from chance to certainty.
double confidence(const std::vector<double>& p) {
  const double chance = 1 / static_cast<double>(p.size());
  return (std::ranges::max(p) - chance) / (1 - chance);
}

Scores kind_and_axis(const std::string& output, const std::vector<Tensor>& samples,
                     const ShapeHints& hints) {
  const Shape& shape = samples.front().shape();
  if (!is_float(samples.front().dtype())) return {output, ScoreKind::classes};
  const size_t axis = class_axis(samples, hints);
  if (every_row(samples, axis, is_distribution)) return {output, ScoreKind::probabilities, axis};
  for (size_t other = 0; other < shape.size(); ++other) {
    if (shape[other] > 1 && every_row(samples, other, is_distribution)) {
      return {output, ScoreKind::probabilities, other};
    }
  }
  const bool unit = every_row(samples, axis, in_unit_range);
  if (shape.empty() || shape[axis] == 1) {
    return {output, unit ? ScoreKind::single_probability : ScoreKind::single_logit, axis};
  }
  return {output, unit ? ScoreKind::unnormalized : ScoreKind::logits, axis};
}

}  // namespace

Scores recognize_scores(const std::string& output, const std::vector<Tensor>& samples,
                        const ShapeHints& hints) {
  Scores scores = kind_and_axis(output, samples, hints);
  scores.rank = samples.front().rank();
  return scores;
}

size_t class_count(const Tensor& sample, const Scores& scores) {
  const size_t axis = axis_in(sample, scores);
  int64_t count = axis < sample.rank() ? sample.shape()[axis] : 1;
  if (scores.kind == ScoreKind::classes)
    count = sample.size() > 0 ? std::ranges::max(sample.to_ints()) + 1 : 0;
  return static_cast<size_t>(std::max<int64_t>(count, 2));
}

Rows logits_of(const Tensor& sample, const Scores& scores) {
  Rows rows = rows_along(sample, axis_in(sample, scores));
  for (auto& row : rows) {
    if (scores.kind == ScoreKind::probabilities) {
      for (double& value : row) value = std::log(std::max(value, 1e-45));
    } else if (scores.kind == ScoreKind::single_probability) {
      const double p = std::clamp(row[0], 1e-8, 1 - 1e-8);
      row = {0, std::log(p / (1 - p))};
    } else if (scores.kind == ScoreKind::single_logit) {
      row = {0, row[0]};
    }
    for (double& value : row) value = std::isnan(value) ? -1e30 : std::clamp(value, -1e30, 1e30);
  }
  return rows;
}

std::vector<int64_t> answers_of(const Tensor& sample, const Scores& scores) {
  if (scores.kind == ScoreKind::classes) return sample.to_ints();
  std::vector<int64_t> answers;
  for (const auto& row : logits_of(sample, scores)) {
    answers.push_back(static_cast<int64_t>(best_of(row)));
  }
  return answers;
}

size_t best_of(const std::vector<double>& scores) {
  return static_cast<size_t>(std::ranges::max_element(scores) - scores.begin());
}

std::vector<double> softmax(const std::vector<double>& logits, double temperature) {
  const double top = std::ranges::max(logits);
  std::vector<double> shares(logits.size());
  for (size_t i = 0; i < logits.size(); ++i) shares[i] = std::exp((logits[i] - top) / temperature);
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= sum;
  return shares;
}

std::vector<int64_t> classes_of(const Tensor& label, const Tensor& sample, const Scores& scores) {
  const auto values = label.to_doubles();
  const bool scored = scores.kind != ScoreKind::classes;
  const size_t axis = axis_in(sample, scores);
  const size_t width =
      scored && axis < sample.rank() ? static_cast<size_t>(sample.shape()[axis]) : 1;
  const size_t positions = sample.size() / std::max<size_t>(width, 1);
  const size_t classes = std::max<size_t>(width, 2);
  if (positions == 1 && scored && values.size() == classes && is_distribution(values)) {
    return {static_cast<int64_t>(best_of(values))};
  }
  if (scored && width > 1 && without_ones(label.shape()) == without_ones(sample.shape())) {
    const Rows rows = rows_along(label.reshaped(sample.shape()), axis);
    std::vector<int64_t> winners;
    for (const auto& row : rows) winners.push_back(static_cast<int64_t>(best_of(row)));
    if (std::ranges::all_of(rows, is_distribution)) return winners;
  }
  if (values.size() != positions) {
    throw InputError(
        strf("a sample has labels of the shape {}, but the output '{}' gives {}.\nGive "
             "one class number for each, or use --metric error.",
             to_string(label.shape()), scores.output, counted(positions, "answer")));
  }
  for (double value : values) {
    if (value != std::floor(value)) {
      throw InputError(
          strf("the label {} is not a class number.\nFor a model that is no "
               "classifier, use --metric error.",
               value));
    }
    if (scored && value >= static_cast<double>(classes)) {
      throw InputError(
          strf("there is a label {}, but the output '{}' has {} classes.\nNumber the "
               "classes from 0, in the model's order.",
               value, scores.output, classes));
    }
  }
  return label.to_ints();
}

ScoreFit::ScoreFit(Scores scores) : scores_(std::move(scores)) {
  for (int step = kColdestStep; step <= kHottestStep; ++step) {
    temperatures_.push_back(std::exp2(static_cast<double>(step) / kStepsPerDoubling));
  }
  surprise_.resize(temperatures_.size());
  confidence_.resize(temperatures_.size());
}

void ScoreFit::add(const Tensor& sample, const std::vector<int64_t>& label) {
  if (scores_.kind == ScoreKind::classes || scores_.kind == ScoreKind::unnormalized) return;
  const Rows rows = logits_of(sample, scores_);
  for (size_t i = 0; i < rows.size(); i += 1 + rows.size() / kFittedPositions) {
    unfitted_confidence_ += confidence(softmax(rows[i], scores_.temperature.value_or(1)));
    ++positions_;
    work_ += rows[i].size();
    if (label.empty() || label[i] < 0) continue;
    for (size_t t = 0; t < temperatures_.size(); ++t) {
      const auto p = softmax(rows[i], temperatures_[t]);
      confidence_[t] += confidence(p);
      surprise_[t] -= std::log(std::max(p[static_cast<size_t>(label[i])], 1e-300));
    }
    ++labelled_;
    work_ += rows[i].size() * temperatures_.size();
  }
}

bool ScoreFit::is_full() const { return work_ > kMostWork && positions_ >= kLeastLabels; }

Scores ScoreFit::result() const {
  Scores scores = scores_;
  if (labelled_ < kLeastLabels) {
    scores.credible = positions_ > 0 &&
                      unfitted_confidence_ >= kLeastConfidence * static_cast<double>(positions_);
    return scores;
  }
  const auto step = static_cast<size_t>(std::ranges::min_element(surprise_) - surprise_.begin());
  scores.temperature = temperatures_[step];
  scores.credible = confidence_[step] >= kLeastConfidence * static_cast<double>(labelled_);
  return scores;
}

std::string describe(const Scores& scores) {
  std::string kind;
  switch (scores.kind) {
    case ScoreKind::logits:
      kind = strf("logits along axis {}", scores.axis);
      break;
    case ScoreKind::probabilities:
      kind = strf("probabilities along axis {}", scores.axis);
      break;
    case ScoreKind::single_logit:
      kind = "the logit of one of two classes";
      break;
    case ScoreKind::single_probability:
      kind = "the probability of one of two classes";
      break;
    case ScoreKind::unnormalized:
      kind = strf("scores along axis {}", scores.axis);
      break;
    case ScoreKind::classes:
      kind = "class numbers";
      break;
  }
  return strf("'{}' is read as {}; {}.", scores.output, kind,
              scores.credible ? "the drop of rounding is the expected loss of accuracy"
                              : "without credible probabilities, every changed answer counts");
}

}  // namespace burnish
