#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "burnish/measure/meter.h"

namespace burnish {

// What a model's files say about its outputs.
struct TaskFacts {
  std::vector<std::string> classes;  // their names, by number
  // Of a model that spells speech: the token that stands for none, and the one between words.
  std::optional<int64_t> blank;
  std::optional<int64_t> space;
  bool ranks_by_dot = false;  // of an embedder, in place of the cosine
};

// One sample. The outputs are those that the metric claims, in its order, with a first axis of 1
// if they had a batch axis.
struct Answered {
  std::vector<Tensor> outputs;
  std::vector<Tensor> expected;
  TensorMap target;  // as Samples::target() gives it, with any labels
};

// What answers are scored against.
enum class Truth {
  source_scores,   // each answer is as likely to be right as the source holds it to be
  source_answers,  // the source is right
  labels,
};

struct ScorePair {
  double source = 0;
  double candidate = 0;
};

// A task's measure on a set of items, such as queries or pictures, with a weight for each.
struct Scoring {
  size_t items = 0;
  std::function<ScorePair(std::span<const double> weights)> at;
};

// Judges a candidate by a task's own measure, which is at most 1.
class TaskMeter {
 public:
  virtual ~TaskMeter() = default;

  // Throws InputError if the outputs or the labels are not of the task.
  virtual void add(const Answered& sample) = 0;
  // One for each way in which the candidate may be used. The worst counts.
  virtual std::vector<Scoring> scorings(Truth truth) const = 0;
  virtual std::vector<Figure> figures() const { return {}; }
};

// The meter has seen `samples`, and the forecast is for `fresh` ones.
Reading task_reading(const TaskMeter& meter, Loses loses, bool trusts_labels, double budget,
                     size_t samples, size_t fresh);

// An item's terms in a ratio of sums. The measure is the mean of those ratios over the classes.
struct Count {
  double hits = 0;
  double total = 0;
  size_t of_class = 0;
};
struct Counts {
  std::vector<Count> source;
  std::vector<Count> candidate;
};
Scoring scoring_of(std::vector<Counts> items);

// For a measure whose items are single samples.
class CountingMeter : public TaskMeter {
 public:
  std::vector<Scoring> scorings(Truth truth) const final {
    return {scoring_of(items_.contains(truth) ? items_.at(truth) : std::vector<Counts>())};
  }
  std::vector<Figure> figures() const final;

 protected:
  void count(Truth truth, Counts counts) { items_[truth].push_back(std::move(counts)); }
  // So many of all the source's results in a sample stay. `name` is theirs, such as "words".
  void count_kept(const char* name, double kept, double all);

 private:
  std::map<Truth, std::vector<Counts>> items_;
  std::map<std::string, Count> kept_;
};

// The share that `kept` is of `all`, if there is any.
void add_share(std::vector<Figure>& figures, std::string name, double kept, double all);

// One sample's output as a row of logits for each position. Throws InputError for another shape.
std::vector<std::vector<double>> rows_of_logits(const Tensor& output, std::string_view metric);

}  // namespace burnish
