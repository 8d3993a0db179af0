#include "burnish/generation/rules.h"

#include <utility>

namespace burnish {
namespace {

using TokenSpan = std::span<const int64_t>;

// Null for a token outside the vocabulary, as padding and stop tokens may be.
float* score_of(std::span<float> scores, int64_t token) {
  return token >= 0 && std::cmp_less(token, scores.size()) ? scores.data() + token : nullptr;
}

void rule_out(TokenSpan tokens, std::span<float> scores) {
  for (const int64_t token : tokens) {
    if (float* score = score_of(scores, token)) *score = kRuledOut;
  }
}

void allow_only(TokenSpan tokens, std::span<float> scores) {
  if (tokens.empty()) return;
  std::ranges::fill(scores, kRuledOut);
  for (const int64_t token : tokens) scores[static_cast<size_t>(token)] = 0;
}

// All scores are read before any is written, so a word pays once however often it came.
void penalize(TokenSpan seen, float penalty, std::span<float> scores, std::vector<float>& before) {
  before.resize(seen.size());
  for (size_t i = 0; i < seen.size(); ++i) {
    if (const float* score = score_of(scores, seen[i])) before[i] = *score;
  }
  for (size_t i = 0; i < seen.size(); ++i) {
    if (float* score = score_of(scores, seen[i]))
      *score = before[i] < 0 ? before[i] * penalty : before[i] / penalty;
  }
}

// Keeps the sequence from ending in this phrase.
void forbid(TokenSpan phrase, TokenSpan sequence, std::span<float> scores) {
  const size_t lead = phrase.size() - 1;
  if (lead > sequence.size()) return;
  if (lead == 0 || (phrase[lead - 1] == sequence.back() &&
                    std::ranges::equal(phrase.first(lead), sequence.last(lead)))) {
    rule_out(phrase.last(1), scores);
  }
}

}  // namespace

void apply_rules(const DecodingPlan& plan, TokenSpan sequence, size_t padding,
                 std::span<float> scores, std::vector<float>& spare) {
  const size_t length = sequence.size();
  if (plan.repetition_penalty != 1)
    penalize(sequence.subspan(padding), plan.repetition_penalty, scores, spare);
  for (size_t end = plan.no_repeat_size; end > 0 && end <= length; ++end)
    forbid(sequence.first(end).last(plan.no_repeat_size), sequence, scores);
  for (const Tokens& word : plan.bad_words) forbid(word, sequence, scores);
  if (length < plan.min_length) rule_out(plan.stop_tokens, scores);
  if (length == 1) allow_only(plan.forced_first, scores);
  if (length + 1 == plan.max_length) allow_only(plan.forced_last, scores);
  rule_out(plan.suppressed, scores);
  const bool first_is_forced = plan.prompt_length == 1 && !plan.forced_first.empty();
  if (length == plan.prompt_length + (first_is_forced ? 1 : 0))
    rule_out(plan.suppressed_first, scores);
}

}  // namespace burnish
