#pragma once

#include <memory>

#include "burnish/generation/decoder.h"
#include "burnish/runtime/runtime.h"

// Text models as sessions.

namespace burnish {

// For one caller. It takes whole sequences, and gives the logits of each one's next token. Where
// each continues one of the last call's by a token, in any order, the decoder only advances.
std::unique_ptr<Session> sequence_session(std::unique_ptr<Decoder> decoder);

// The same with full logits, but it keeps no cache between calls, so threads can share it.
std::unique_ptr<Session> next_token_session(std::shared_ptr<TextModel> model);

// As Runtime::prepare_text describes.
std::unique_ptr<Session> trial_session(std::unique_ptr<TextModel> model, const TextTiming& timing);

}  // namespace burnish
