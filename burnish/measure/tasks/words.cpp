// The word error rate of greedy CTC decoding. A sample's "labels" are the tokens of its transcript.

#include <algorithm>
#include <cmath>

#include "burnish/base/edits.h"
#include "burnish/base/error.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

using Spelling = std::vector<int64_t>;

class WordsMeter final : public CountingMeter {
 public:
  explicit WordsMeter(const TaskFacts& facts) {
    if (!facts.blank || !facts.space) {
      throw InputError(
          "'wer' needs the model's blank token and the one between words.\nKeep its config.json "
          "and vocab.json beside it, or choose another metric.");
    }
    blank_ = *facts.blank;
    space_ = *facts.space;
  }

  void add(const Answered& sample) override {
    const auto got = rows_of_logits(sample.outputs[0], "wer");
    const auto want = rows_of_logits(sample.expected[0], "wer");
    Spelling source;
    Spelling candidate;
    // Up to each frame that both call a space, the edits cost as much as the source is sure.
    double expected = 0;
    double lead = 0;
    for (size_t first = 0, frame = 0; frame < want.size(); ++frame) {
      source.push_back(static_cast<int64_t>(best_of(want[frame])));
      candidate.push_back(static_cast<int64_t>(best_of(got[frame])));
      lead += want[frame][source.back()] - want[frame][candidate.back()];
      const bool splits = source.back() == space_ && candidate.back() == space_;
      if (!splits && frame + 1 < want.size()) continue;
      expected += std::tanh(lead / 2) * edits(heard(std::span(source).subspan(first)),
                                              heard(std::span(candidate).subspan(first)));
      first = frame + 1;
      lead = 0;
    }
    const auto before = heard(source);
    const auto after = heard(candidate);
    const auto words = static_cast<double>(before.size());
    count(Truth::source_scores, {{{words, words}}, {{words - expected, words}}});
    count(Truth::source_answers, {{{words, words}}, {{words - edits(before, after), words}}});
    count_kept("words", std::max(words - edits(before, after), 0.0), words);
    if (!sample.target.contains(kLabels)) return;
    const auto said = words_in(sample.target.at(kLabels).to_ints());
    const auto total = static_cast<double>(said.size());
    count(Truth::labels,
          {{{total - edits(said, before), total}}, {{total - edits(said, after), total}}});
  }

 private:
  static double edits(const std::vector<Spelling>& from, const std::vector<Spelling>& to) {
    return static_cast<double>(edit_distance(from, to));
  }

  std::vector<Spelling> words_in(const Spelling& tokens) const {
    std::vector<Spelling> words(1);
    for (const int64_t token : tokens) {
      if (token == space_) words.emplace_back();
      if (token != space_ && token != blank_ && token >= 0) words.back().push_back(token);
    }
    std::erase(words, Spelling());
    return words;
  }

  std::vector<Spelling> heard(std::span<const int64_t> frames) const {
    Spelling tokens;
    std::ranges::unique_copy(frames, std::back_inserter(tokens));
    return words_in(tokens);
  }

  int64_t blank_ = 0;
  int64_t space_ = 0;
};

}  // namespace

std::unique_ptr<TaskMeter> words_meter(const MeterContext& context) {
  return std::make_unique<WordsMeter>(context.facts);
}

}  // namespace burnish
