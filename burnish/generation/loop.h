#pragma once

#include <memory>

#include "burnish/generation/decoder.h"
#include "burnish/generation/options.h"

namespace burnish {

struct LoopHooks {
  // One more rule. It follows the options' own, and comes before temperature and truncation. It is
  // given the row of a sequence's prompt, its new tokens, and the next one's scores to change,
  // which are log-probabilities in a beam search and logits otherwise.
  std::function<void(size_t prompt, std::span<const int64_t> tokens, std::span<float> scores)> rule;
  // In place of the seed: gives f32 draws from the exponential distribution, once in each step, as
  // [sequences or beams, words]. The words with the greatest probability over their draw are taken,
  // which is how PyTorch samples.
  std::function<Tensor(const Shape& shape)> exponentials;
};

// Greedy decoding, sampling or a beam search, a step at a time.
class DecodingLoop {
 public:
  virtual ~DecodingLoop() = default;

  // Adds a token to each sequence that goes on. Returns whether another step may follow.
  virtual bool step() = 0;
  // What the last step added to each sequence, or -1. A beam search gives nothing.
  virtual std::span<const int64_t> newest() const = 0;
  // As far as they have come: num_return_sequences for each prompt, and of beams the best first.
  virtual std::vector<Continuation> continuations() const = 0;
};

// `prompts` are as Decoder::begin takes them, and the decoder must outlast the loop. Settings that
// are left empty are as in transformers. Throws InputError for one that is out of its range.
std::unique_ptr<DecodingLoop> start_decoding(Decoder& decoder, TensorMap prompts,
                                             const GenerateOptions& options, LoopHooks hooks = {});

// Runs a loop to its end, with the options' callbacks.
std::vector<Continuation> finish_decoding(DecodingLoop& loop, const GenerateOptions& options);

}  // namespace burnish
