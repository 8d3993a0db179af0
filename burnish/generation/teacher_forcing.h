#pragma once

#include "burnish/generation/decoder.h"

// A text model is judged by teacher forcing. A sample has a decoder's prompts, and for each further
// position the token that follows and the source's own likeliest one. Both are -1 past its end.

namespace burnish {

inline constexpr const char* kContinuation = "continuation";
inline constexpr const char* kChoices = "choices";
// By position, and NaN past the end: the token's negative log-likelihood, and how far the source's
// choice is behind the likeliest token.
inline constexpr const char* kSurprise = "surprise";
inline constexpr const char* kRegret = "regret";

// The sample without its continuation and choices.
TensorMap prompts_of(TensorMap call);

// Feeds the decoder the continuation a token at a time, and gives the surprise and the regret.
TensorMap teacher_force(Decoder& decoder, const TensorMap& call);

}  // namespace burnish
