#pragma once

#include "burnish/base/random.h"
#include "burnish/generation/loop.h"
#include "burnish/generation/plan.h"

namespace burnish {

// A sequence that goes on, and the row of the logits that it has.
struct Branch {
  size_t prompt;
  Tokens tokens;    // with the prompt's
  float score = 0;  // of a beam: the sum of its log-probabilities
};

struct WordChoice {
  size_t row;
  int64_t token;
  float score;  // with the branch's
};

// What the loops share: it runs the decoder, and chooses among the words of its logits.
class Chooser {
 public:
  Chooser(Decoder& decoder, TensorMap prompts, DecodingPlan plan, LoopHooks hooks, uint64_t seed);

  const DecodingPlan& plan() const { return plan_; }
  // One for each prompt.
  std::vector<Branch> first_branches() const;
  Continuation continuation(const Branch& branch) const;

  // Ranks the next words of the branches: of the prompts at first, and then of those that continue
  // these rows of the step before by their last token.
  void score(std::span<const Branch> branches, std::span<const size_t> parents);
  // The best `count` words of these rows together, or so many draws without replacement, best
  // first. There may be fewer. `lane` is the first row's place among all sequences or beams.
  std::span<const WordChoice> choose(size_t first_row, size_t rows, size_t count, size_t lane);

 private:
  struct ScoredRow {
    WordRanking ranking;
    float offset = 0;  // from a word's score to its choice's
    double weight = 0;
  };

  void rank(const Branch& branch, std::span<float> scores, ScoredRow& row);
  void draw(std::span<ScoredRow> rows, size_t first_row, size_t count);
  void draw_by_hook(std::span<ScoredRow> rows, size_t first_row, size_t count, size_t lane);

  Decoder& decoder_;
  TensorMap prompts_;
  DecodingPlan plan_;
  LoopHooks hooks_;
  Random random_;
  std::vector<size_t> padding_;  // by prompt

  Tensor logits_;
  Tensor exponentials_;
  std::vector<ScoredRow> rows_;
  std::vector<WordChoice> choices_;
  std::vector<std::pair<float, WordChoice>> keyed_;
  Tokens last_tokens_;
  std::vector<float> spare_;
};

}  // namespace burnish
