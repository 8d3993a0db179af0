#pragma once

#include <limits>
#include <span>

// Vectorized passes over the scores of a vocabulary.

namespace burnish {

// The score of a word that cannot be chosen.
inline constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

// It passes over NaN.
float greatest_score(std::span<const float> scores);
void shift_scores(std::span<float> scores, float by);
void divide_scores(std::span<float> scores, float by);
// Sets weights[i] to exp(scores[i] - top), or to 0 for a score under `floor`. Returns their sum.
float weigh_scores(std::span<const float> scores, float top, float floor, float* weights);
// The logarithm of the sum of exp(score - top).
float log_weight(std::span<const float> scores, float top);

}  // namespace burnish
