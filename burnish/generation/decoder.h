#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "burnish/ir/tensor.h"

// A text model is a step graph, and perhaps an encoder. docs/formats.md names their inputs and
// outputs.

namespace burnish {

inline constexpr const char* kTokens = "input_ids";
inline constexpr const char* kMask = "attention_mask";
inline constexpr const char* kDecoderTokens = "decoder_input_ids";
inline constexpr const char* kLogits = "logits";

// Sequences that grow by a token at a time, with their cache. It serves one caller. Both calls
// return the logits of each sequence's next token, as [sequences, words], which the caller may
// change. After a failure, only begin() may follow.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Forgets any earlier sequences. For a causal model, `prompts` has kTokens and kMask; otherwise
  // it has the encoder's inputs and kDecoderTokens. Each has a row for each sequence.
  virtual Tensor begin(const TensorMap& prompts) = 0;
  // Sequence i is now the last call's sequence parents[i], followed by tokens[i]. A parent may have
  // any number of children, and there is at least one child in all.
  virtual Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) = 0;
};

enum class Logits {
  usual,
  full,  // a model with a shortlist scores every word as it does the likeliest
};

// A text model's graphs, loaded. Safe from several threads. It must outlast its decoders.
class TextModel {
 public:
  virtual ~TextModel() = default;

  virtual std::unique_ptr<Decoder> decoder(Logits logits = Logits::usual) = 0;
};

}  // namespace burnish
