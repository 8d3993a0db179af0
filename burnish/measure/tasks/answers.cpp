// SQuAD's F1 of an answer's words. A sample is one window of a passage.
//
// Its target has "item", which numbers the question; "text", the passage's characters in lower
// case; "spans", where each token's word starts and ends in them, or -1 outside the passage; and
// perhaps "labels", the characters of the right answers with a 0 after each.

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/base/error.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

constexpr size_t kLongestAnswer = 15;  // in tokens
constexpr size_t kSpansOfAWindow = 12;

using Characters = std::u32string;
// Spans with the same text add up their chances.
using AnswerChances = std::map<Characters, double>;

Characters characters_of(const Tensor& codes) {
  const std::vector<int64_t> values = codes.to_ints();
  return {values.begin(), values.end()};
}

// Without punctuation and articles.
std::multiset<Characters> answer_words(const Characters& text) {
  std::multiset<Characters> words;
  Characters word;
  for (const char32_t letter : text + U' ') {
    if (letter != U' ') {
      if (letter > 127 || !std::ispunct(static_cast<int>(letter))) word += letter;
      continue;
    }
    if (!word.empty() && word != U"a" && word != U"an" && word != U"the") words.insert(word);
    word.clear();
  }
  return words;
}

double overlap_f1(const Characters& one, const Characters& other) {
  const auto first = answer_words(one);
  const auto second = answer_words(other);
  if (first.empty() || second.empty()) return first == second ? 1 : 0;
  std::vector<Characters> common;
  std::ranges::set_intersection(first, second, std::back_inserter(common));
  return 2 * static_cast<double>(common.size()) / static_cast<double>(first.size() + second.size());
}

// The first token takes the chance that the answer is in another window.
void add_window(AnswerChances& answers, const std::vector<Tensor>& logits,
                const TensorMap& target) {
  const std::vector<int64_t> spans = target.at("spans").to_ints();
  const auto is_inside = [&](size_t token) { return spans.at(2 * token) >= 0; };
  const auto chances_of = [&](const Tensor& tensor) {
    std::vector<double> values = tensor.to_doubles();
    for (size_t at = 1; at < values.size(); ++at) {
      if (!is_inside(at)) values[at] = -INFINITY;
    }
    return softmax(values, 1);
  };
  const std::vector<double> starts = chances_of(logits[0]);
  const std::vector<double> ends = chances_of(logits[1]);
  std::vector<std::tuple<double, size_t, size_t>> all;
  for (size_t first = 0; first < starts.size(); ++first) {
    for (size_t last = first; last < std::min(first + kLongestAnswer, ends.size()); ++last) {
      if (is_inside(first) && is_inside(last))
        all.emplace_back(starts[first] * ends[last], first, last);
    }
  }
  decltype(all) best(std::min(kSpansOfAWindow, all.size()));
  std::ranges::partial_sort_copy(all, best, std::greater());
  const Characters text = characters_of(target.at("text"));
  for (const auto& [chance, first, last] : best) {
    const auto from = static_cast<size_t>(spans[2 * first]);
    answers[text.substr(from, static_cast<size_t>(spans[2 * last + 1]) - from)] += chance;
  }
}

struct Question {
  AnswerChances source;
  AnswerChances candidate;
  Characters labels;
};

Characters likeliest(const AnswerChances& answers) {
  if (answers.empty()) return {};
  return std::ranges::max_element(answers, {}, &AnswerChances::value_type::second)->first;
}

double answer_score(const Characters& answer, const Question& question, Truth truth) {
  if (truth == Truth::source_answers) return overlap_f1(answer, likeliest(question.source));
  double score = 0;
  if (truth == Truth::labels) {
    for (size_t from = 0, to = 0; (to = question.labels.find(U'\0', from)) != Characters::npos;
         from = to + 1)
      score = std::max(score, overlap_f1(answer, question.labels.substr(from, to - from)));
    return score;
  }
  double total = 1e-300;
  for (const auto& [text, chance] : question.source) {
    score += chance * overlap_f1(answer, text);
    total += chance;
  }
  return score / total;
}

class AnswersMeter final : public TaskMeter {
 public:
  void add(const Answered& sample) override {
    if (!sample.target.contains("spans")) {
      throw InputError(
          "'answer-f1' needs the passages' text.\nGive the samples as SQuAD's JSON or a table, or "
          "choose another metric.");
    }
    Question& question = questions_[sample.target.at(kItem).to_ints().at(0)];
    add_window(question.source, sample.expected, sample.target);
    add_window(question.candidate, sample.outputs, sample.target);
    if (sample.target.contains(kLabels)) question.labels = characters_of(sample.target.at(kLabels));
  }

  std::vector<Scoring> scorings(Truth truth) const override {
    std::vector<Counts> items;
    for (const auto& [number, question] : questions_) {
      if (truth == Truth::labels && question.labels.empty()) continue;
      items.push_back({{{answer_score(likeliest(question.source), question, truth), 1}},
                       {{answer_score(likeliest(question.candidate), question, truth), 1}}});
    }
    return {scoring_of(std::move(items))};
  }

  std::vector<Figure> figures() const override {
    const auto same = std::ranges::count_if(questions_, [](const auto& entry) {
      return likeliest(entry.second.source) == likeliest(entry.second.candidate);
    });
    std::vector<Figure> figures;
    add_share(figures, "answers", static_cast<double>(same),
              static_cast<double>(questions_.size()));
    return figures;
  }

 private:
  std::map<int64_t, Question> questions_;
};

}  // namespace

std::unique_ptr<TaskMeter> answers_meter(const MeterContext& /*context*/) {
  return std::make_unique<AnswersMeter>();
}

}  // namespace burnish
