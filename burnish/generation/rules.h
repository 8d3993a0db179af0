#pragma once

#include "burnish/generation/plan.h"

namespace burnish {

// Applies the plan's penalties, bans and forced tokens to the scores of a sequence's next token, in
// transformers' order. The sequence has its prompt, of which the first `padding` tokens are
// padding. `spare` is a buffer that calls may share.
void apply_rules(const DecodingPlan& plan, std::span<const int64_t> sequence, size_t padding,
                 std::span<float> scores, std::vector<float>& spare);

}  // namespace burnish
