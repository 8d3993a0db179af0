#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// Any number of decoders may share these.
struct DecoderGraphs {
  std::shared_ptr<Session> step;
  std::shared_ptr<Session> encoder;  // null for a causal model
  std::vector<ValueInfo> step_inputs;
};

// `encoder` is empty for a causal model.
DecoderGraphs open_graphs(Runtime& runtime, const std::filesystem::path& step,
                          const std::filesystem::path& encoder, const Settings& settings);

// The step graph's inputs for whole sequences, with an empty cache. It runs the encoder.
TensorMap first_step(const DecoderGraphs& graphs, const TensorMap& sequences);

// A session for one caller. It takes whole sequences, and gives the logits of each one's next
// token. Where each continues one of the last call's by a token, in any order, only that token is
// computed, on the cache that the step graph returned.
std::unique_ptr<Session> make_decoder(DecoderGraphs graphs);

}  // namespace burnish
