#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/tensor.h"

namespace burnish {

// How an output names a class.
enum class ScoreKind {
  logits,  // log-probabilities are logits too
  probabilities,
  single_logit,  // of the second of two classes
  single_probability,
  unnormalized,  // between 0 and 1, but not adding up to 1
  classes,       // integers: the answer itself
};

struct Scores {
  std::string output;
  ScoreKind kind = ScoreKind::logits;
  size_t axis = 0;  // of the classes, in one sample's output
  // Whether the softmax of the logits over the temperature can be trusted as probabilities.
  bool credible = false;
  std::optional<double> temperature;
  // Of the outputs that `axis` was found in. A model that squeezes its batch axis has two ranks.
  size_t rank = 2;
};

// Shapes that tell where the classes are in an output with many answers. Either may be empty.
struct ShapeHints {
  Shape label;                // of the first sample
  std::vector<Shape> inputs;  // of its call
};

// Tells the kind and the axis from some of the source's outputs, a sample each.
Scores recognize_scores(const std::string& output, const std::vector<Tensor>& samples,
                        const ShapeHints& hints = {});
// For ScoreKind::classes, only as many as this sample shows.
size_t class_count(const Tensor& sample, const Scores& scores);

// One sample's answers: for each position, a logit for each class. Not for ScoreKind::classes.
std::vector<std::vector<double>> logits_of(const Tensor& sample, const Scores& scores);
// For each position, the class that wins.
std::vector<int64_t> answers_of(const Tensor& sample, const Scores& scores);
size_t best_of(const std::vector<double>& scores);
std::vector<double> softmax(const std::vector<double>& logits, double temperature);

// A class for each position of a sample, from numbers or one-hot vectors; a negative one is
// unlabelled. Throws InputError for labels that cannot belong to this output.
std::vector<int64_t> classes_of(const Tensor& label, const Tensor& sample, const Scores& scores);

// Finds the temperature of greatest likelihood, if there are labels, and whether the probabilities
// are credible.
class ScoreFit {
 public:
  explicit ScoreFit(Scores scores);

  void add(const Tensor& sample, const std::vector<int64_t>& label);
  // Whether more samples would cost more time than they are worth.
  bool is_full() const;
  Scores result() const;

 private:
  Scores scores_;
  std::vector<double> temperatures_;
  std::vector<double> surprise_;    // the labels' negative log-likelihood, by temperature
  std::vector<double> confidence_;  // likewise
  double unfitted_confidence_ = 0;
  size_t work_ = 0;
  size_t positions_ = 0;
  size_t labelled_ = 0;
};

std::string describe(const Scores& scores);

}  // namespace burnish
