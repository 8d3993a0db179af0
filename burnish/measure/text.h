#pragma once

#include <memory>

#include "burnish/measure/meter.h"
#include "burnish/runtime/runtime.h"

// A text model is judged by teacher forcing. A sample has a decoder's inputs, and for each further
// position the token that follows and the source's own likeliest one. Both are -1 past its end.

namespace burnish {

inline constexpr const char* kContinuation = "continuation";
inline constexpr const char* kChoices = "choices";
// By position, and NaN past the end: the token's negative log-likelihood, and how far the source's
// choice is behind the likeliest token.
inline constexpr const char* kSurprise = "surprise";
inline constexpr const char* kRegret = "regret";

// Feeds the decoder the continuation a token at a time, and gives the surprise and the regret.
TensorMap teacher_force(Session& decoder, const TensorMap& call);

// The relative rise of the perplexity, over all tokens.
std::unique_ptr<Meter> perplexity_meter();
// Counts the positions where greedy decoding would take another token. It adds no drop.
std::unique_ptr<Meter> regret_meter();

}  // namespace burnish
