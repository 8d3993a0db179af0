#pragma once

#include "burnish/api/package.h"
#include "burnish/generation/loop.h"

namespace burnish {

// One call of Package::generate, to be run a step at a time.
struct Generating {
  TensorMap prompts;                      // as the decoder is given them
  std::optional<int64_t> max_new_tokens;  // empty if max_length is the limit
  std::unique_ptr<Decoder> decoder;
  std::unique_ptr<DecodingLoop> loop;
};

// Throws InputError if the package does not generate text.
void require_generation(const Package::State& state);

// The options over the package's generation config. Throws Unsupported if the loop lacks a setting
// of that.
GenerateOptions generate_options(const Package& package, const GenerateOptions& options);

// kTokens and kMask. The padding comes first for a causal model, and last for an encoder.
TensorMap padded_prompts(const Package& package, const std::vector<Tokens>& prompts,
                         const GenerateOptions& options);

// `options` has the package's config already. The inputs may lack kMask and kDecoderTokens. Without
// a length, there are up to `usual_new_tokens`, as far as the model has positions.
Generating start_generating(const Package& package, const TensorMap& inputs,
                            GenerateOptions options, int64_t usual_new_tokens,
                            LoopHooks hooks = {});

}  // namespace burnish
