#include "burnish/measure/metric.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/text.h"

namespace burnish {
namespace {

constexpr size_t kRecognizedCalls = 32;
constexpr size_t kFittedCalls = 2000;
constexpr size_t kLeastSmoothSamples = 24;
constexpr double kLeastLabelsToDoubt = 20;
constexpr double kLeastTaskScore = 0.1;
// Scores that on average are less sure than this may not be meant to pick a class.
constexpr double kLeastTopProbability = 0.7;

bool is_named_as_scores(const std::string& name) {
  return name.find("logit") != std::string::npos || name.find("prob") != std::string::npos;
}

// An output with the usual name, else the first float one, else the first.
std::string scores_output(const std::vector<ValueInfo>& outputs, const TensorMap& example) {
  std::vector<std::string> floats;
  for (const ValueInfo& output : outputs) {
    if (is_float(example.at(output.name).dtype())) floats.push_back(output.name);
  }
  for (const std::string& name : floats) {
    if (is_named_as_scores(name)) return name;
  }
  return floats.empty() ? outputs.front().name : floats.front();
}

Scores recognize(const std::string& output, const Reference& reference, const Calls& calls) {
  std::vector<Tensor> examples;
  for (size_t i = 0; i < std::min(calls.size(), kRecognizedCalls); ++i) {
    std::ranges::copy(split_samples(reference.outputs(calls[i]).at(output), calls[i]),
                      std::back_inserter(examples));
  }
  const Dataset& data = reference.data();
  ShapeHints hints;
  if (data.labelled()) hints.label = data.label(calls.front().samples.front()).shape();
  for (const auto& [name, shape] : data.shapes(calls.front())) hints.inputs.push_back(shape);
  return recognize_scores(output, examples, hints);
}

Scores fit_scores(const Metric& metric, const Scores& scores, const Reference& reference,
                  const Calls& calls) {
  ScoreFit fit(scores);
  for (size_t i = 0; i < std::min(calls.size(), kFittedCalls) && !fit.is_full(); ++i) {
    const Tensor output = reference.outputs(calls[i]).at(scores.output);
    for (const auto& sample :
         measured_samples(metric, scores.output, output, reference.data(), calls[i]))
      fit.add(sample.output, sample.label);
  }
  return fit.result();
}

// A class output beside the scores changes just when their answer does.
bool repeats_answers(const std::string& output, const Scores& scores, const Reference& reference,
                     const Calls& calls) {
  for (size_t i = 0; i < std::min(calls.size(), kRecognizedCalls); ++i) {
    const TensorMap outputs = reference.outputs(calls[i]);
    if (!is_integer(outputs.at(output).dtype()) ||
        outputs.at(output).to_ints() != answers_of(outputs.at(scores.output), scores)) {
      return false;
    }
  }
  return true;
}

Metric with_task(Metric metric, const TaskMetric& task, const std::vector<ValueInfo>& outputs,
                 const TaskFacts& facts) {
  metric.task = &task;
  metric.facts = facts;
  metric.claimed = task.claims(outputs);
  if (metric.claimed.empty()) {
    throw InputError(strf("'{}' needs {}, and the model has {}.\nChoose another metric.", task.name,
                          task.needs, quoted_list(names_of(outputs))));
  }
  return metric;
}

// A source that scores so little on the labels would let any candidate pass on them.
std::string doubt_task_labels(const Metric& metric, const Reference& reference,
                              const Calls& calls) {
  Tally tally(metric, reference.data());
  for (size_t i = 0; i < std::min(calls.size(), kFittedCalls); ++i)
    tally.add(reference.outputs(calls[i]), reference.outputs(calls[i]), calls[i]);
  const std::optional<double> score = tally.read(1, 1).source_accuracy;
  if (!score || *score >= kLeastTaskScore) return "";
  return strf(
      "On the labels, {} is only {} for the source itself: the labels or the preprocessing "
      "look wrong.",
      metric.task->measure, percent(std::max(*score, 0.0)));
}

}  // namespace

std::vector<MeasuredSample> measured_samples(const Metric& metric, const std::string& name,
                                             const Tensor& output, const Dataset& data,
                                             const Call& call) {
  std::vector<MeasuredSample> samples;
  for (const Tensor& part : split_samples(output, call)) samples.push_back({part});
  if (samples.size() != call.samples.size()) return samples;
  const bool is_scores = metric.scores && metric.scores->output == name;
  if (is_scores && data.labelled() && metric.trusts_labels && call.resized.empty()) {
    for (size_t k = 0; k < samples.size(); ++k)
      samples[k].label = classes_of(data.label(call.samples[k]), samples[k].output, *metric.scores);
  }
  if (!metric.padding || !metric.padding->axes.contains(name)) return samples;
  const size_t axis = metric.padding->axes.at(name);
  const Shape padded = data.shapes(call).at(metric.padding->input);
  int64_t length = padded.at(1);
  if (axis >= output.rank() || output.shape()[0] != padded[0] || output.shape()[axis] != length)
    return samples;
  auto positions = real_positions(*metric.padding, data, call);
  if (std::cmp_not_equal(padded[0], call.rows)) {
    // The sample is a whole call, whose rows then count as one sequence.
    if (axis != 1 || positions.empty()) return samples;
    for (size_t row = 1; row < positions.size(); ++row) {
      for (const size_t at : positions[row])
        positions[0].push_back(row * static_cast<size_t>(length) + at);
    }
    Shape joined = output.shape();
    joined[0] = 1;
    joined[1] = length *= padded[0];
    samples[0].output = output.reshaped(joined);
  }
  for (size_t k = 0; k < samples.size(); ++k) {
    auto& [own, label] = samples[k];
    own = at_positions(own, axis, positions.at(k));
    if (std::ssize(label) == length) {
      label = at_positions(Tensor::of({length}, label), 0, positions[k]).to_ints();
    } else {
      label.clear();
    }
  }
  return samples;
}

void check_metric_name(const std::string& name) {
  std::vector<std::string> names = {"error", "top1", "cosine", "perplexity"};
  for (const TaskMetric& task : task_metrics()) names.emplace_back(task.name);
  if (std::ranges::count(names, name) == 0)
    throw InputError(strf("there is no metric '{}'.\nChoose one of {}.", name, join(names)));
}

bool suits(const std::string& metric, const std::vector<ValueInfo>& outputs) {
  const TaskMetric* task = find_task_metric(metric);
  return !task || !task->claims(outputs).empty();
}

Difference compare(const TensorMap& outputs, const TensorMap& expected, const Metric& metric) {
  TensorMap comparable = expected;
  for (auto& [name, want] : comparable) {
    const auto got = outputs.find(name);
    if (got == outputs.end() || got->second.shape() == want.shape() ||
        got->second.dtype() != want.dtype())
      continue;
    const bool is_decoded =
        metric.task && metric.task->takes_any_shape && std::ranges::count(metric.claimed, name) > 0;
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if ((metric.function || is_decoded) && std::ranges::all_of(got->second.to_doubles(), is_finite))
      want = got->second;
  }
  return compare(outputs, comparable, std::nullopt);
}

Metric plan_metric(const std::string& name, const std::vector<ValueInfo>& outputs,
                   const Reference& reference, const Calls& calls,
                   std::optional<double> temperature, const TaskFacts& facts) {
  check_metric_name(name);
  if (name == "perplexity") {
    return {name, {{kSurprise, Measure::perplexity}, {kRegret, Measure::regret}}};
  }
  Metric metric{name};
  const TaskMetric* task = find_task_metric(name);
  if (task) metric = with_task(metric, *task, outputs, facts);
  const TensorMap example = reference.outputs(calls.front());
  for (const auto& [output, tensor] : example) {
    if (std::ranges::count(metric.claimed, output) > 0) continue;
    const bool by_cosine = name == "cosine" || (task && task->others_are_states);
    const Measure smooth = by_cosine ? Measure::cosine : Measure::error;
    metric.outputs[output] = is_float(tensor.dtype()) ? smooth : Measure::change;
    const bool single = std::cmp_less_equal(tensor.size(), calls.front().rows);
    // The cosine of one number sees only its sign.
    if (single && metric.outputs[output] == Measure::cosine)
      metric.outputs[output] = Measure::error;
  }
  if (name == "top1" || (task && task->picks_classes)) {
    metric.scores = recognize(task ? metric.claimed.front() : scores_output(outputs, example),
                              reference, calls);
    metric.scores->temperature = temperature;
  }
  metric.padding = find_padding(outputs, metric.scores, reference, calls);
  if (!metric.scores) return metric;

  const Scores scores = fit_scores(metric, *metric.scores, reference, calls);
  metric.scores = scores;
  if (!task) metric.outputs[scores.output] = Measure::top1;
  std::erase_if(metric.outputs, [&](const auto& entry) {
    return entry.second == Measure::change &&
           repeats_answers(entry.first, scores, reference, calls);
  });
  return metric;
}

std::optional<Scores> apparent_scores(const std::vector<ValueInfo>& outputs,
                                      const Reference& reference, const Calls& calls) {
  const TensorMap example = reference.outputs(calls.front());
  const std::string name = scores_output(outputs, example);
  if (!is_float(example.at(name).dtype()) || example.at(name).rank() != 2) return std::nullopt;
  const Scores scores = recognize(name, reference, calls);
  if (!is_named_as_scores(name) && scores.kind != ScoreKind::probabilities) return std::nullopt;
  double top = 0;
  double answers = 0;
  for (size_t i = 0; i < std::min(calls.size(), kRecognizedCalls); ++i) {
    for (const auto& logits : logits_of(reference.outputs(calls[i]).at(name), scores)) {
      top += std::ranges::max(softmax(logits, 1));
      answers += 1;
    }
  }
  return top >= kLeastTopProbability * answers ? std::optional(scores) : std::nullopt;
}

void check_labels(const Metric& metric, const Reference& reference, const Call& computed,
                  const std::vector<size_t>& samples) {
  const Dataset& data = reference.data();
  if (!metric.scores || !data.labelled()) return;
  const Tensor example =
      split_samples(reference.outputs(computed).at(metric.scores->output), computed).front();
  const Shape usual = data.label(computed.samples.front()).shape();
  for (size_t sample : samples) {
    // Labels of another shape belong to an output of another shape, and are checked with it.
    const Tensor label = data.label(sample);
    if (label.shape() == usual) classes_of(label, example, *metric.scores);
  }
}

std::string doubt_labels(const Metric& metric, const Reference& reference, const Calls& calls) {
  if (metric.task && !metric.scores) return doubt_task_labels(metric, reference, calls);
  if (!metric.scores || !reference.data().labelled()) return "";
  const Scores& scores = *metric.scores;
  double labelled = 0;
  double correct = 0;
  double classes = 2;
  for (size_t i = 0; i < std::min(calls.size(), kFittedCalls); ++i) {
    const Tensor whole = reference.outputs(calls[i]).at(scores.output);
    for (const auto& [output, label] :
         measured_samples(metric, scores.output, whole, reference.data(), calls[i])) {
      const auto answers = answers_of(output, scores);
      classes = std::max(classes, static_cast<double>(class_count(output, scores)));
      for (size_t at = 0; at < label.size(); ++at) {
        labelled += label[at] >= 0 ? 1 : 0;
        correct += label[at] == answers[at] ? 1 : 0;
        classes = std::max(classes, static_cast<double>(label[at] + 1));
      }
    }
  }
  if (labelled < kLeastLabelsToDoubt) return "";
  // Near is two standard errors, kept between a tenth and a quarter of the way to certainty.
  const double chance = 1 / classes;
  const double near = std::clamp(2 * std::sqrt(chance * (1 - chance) / labelled), (1 - chance) / 10,
                                 (1 - chance) / 4);
  if (correct / labelled > chance + near) return "";
  return strf(
      "The source itself is right on only {} of the labels, where chance is {}: the labels "
      "or the preprocessing look wrong.",
      percent(correct / labelled), percent(chance));
}

bool counts_answers(const Metric& metric) {
  return metric.task || std::ranges::any_of(metric.outputs, [](const auto& entry) {
           return entry.second == Measure::top1 || entry.second == Measure::change;
         });
}

size_t samples_needed(const Metric& metric, double budget) {
  return std::max(kLeastSmoothSamples, counts_answers(metric) ? answers_needed(budget) : 0);
}

std::string describe(const Metric& metric) {
  if (metric.function) return "The drop is the mean of your function.";
  if (metric.name == "perplexity") {
    return "The drop is the relative rise of the perplexity, with the continuations fed through "
           "the cache a token at a time. A changed answer is a token that greedy decoding would "
           "change.";
  }
  std::map<Measure, std::vector<std::string>> groups;
  for (const auto& [name, measure] : metric.outputs) groups[measure].push_back(name);
  std::vector<std::string> sentences;
  if (metric.task) {
    sentences.push_back(strf("The drop is that of {}, from {}.", metric.task->measure,
                             quoted_list(metric.claimed)));
  }
  if (metric.scores) sentences.push_back(describe(*metric.scores));
  for (const auto& [measure, text] : {std::pair{Measure::error, "Relative L2 error"},
                                      {Measure::cosine, "One minus the cosine"},
                                      {Measure::change, "The share of changed elements"}}) {
    if (groups.contains(measure)) {
      sentences.push_back(strf("{} judges {}.", text, quoted_list(groups[measure])));
    }
  }
  if (metric.padding) sentences.emplace_back("Padding is not counted.");
  return join(sentences, " ");
}

}  // namespace burnish
