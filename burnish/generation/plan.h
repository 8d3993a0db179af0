#pragma once

#include <algorithm>

#include "burnish/generation/options.h"
#include "burnish/generation/ranking.h"

namespace burnish {

inline constexpr int64_t kUsualNewTokens = 20;

// The options of one call, checked and with transformers' defaults. Lengths count the prompt.
struct DecodingPlan {
  size_t prompt_length;
  size_t min_length;
  size_t max_length;
  Tokens stop_tokens;

  size_t beams;
  size_t returned;  // for each prompt
  double length_penalty;
  EarlyStopping early_stopping;
  bool renormalizes;

  bool samples;
  float temperature;
  Truncation truncation;

  float repetition_penalty;
  size_t no_repeat_size;
  std::vector<Tokens> bad_words;
  Tokens suppressed;
  Tokens suppressed_first;
  Tokens forced_first;
  Tokens forced_last;

  bool stops_at(int64_t token) const { return std::ranges::count(stop_tokens, token) > 0; }
};

// Throws InputError for a setting that is out of its range.
DecodingPlan plan_decoding(const GenerateOptions& options, size_t prompt_length);
// Throws InputError if the plan forces or forbids a word that the model lacks.
void check_words(const DecodingPlan& plan, size_t words);

}  // namespace burnish
