#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/runtime/runtime.h"

// A text model on ordinary sessions: each `present.N` of a step is the next one's `past.N`.

namespace burnish {

inline constexpr std::string_view kPast = "past.";
inline constexpr std::string_view kCross = "cross.";

inline std::string present_of(const std::string& past) {
  return "present." + past.substr(kPast.size());
}

struct DecoderGraphs {
  std::shared_ptr<Session> step;
  std::shared_ptr<Session> encoder;  // null for a causal model
  std::vector<ValueInfo> step_inputs;
  std::vector<ValueInfo> encoder_inputs;
};

// `encoder` is empty for a causal model.
DecoderGraphs open_graphs(Runtime& runtime, const std::filesystem::path& step,
                          const std::filesystem::path& encoder, const Settings& settings);

// Adds the encoder, if there is one.
void open_encoder(DecoderGraphs& graphs, Runtime& runtime, const std::filesystem::path& encoder,
                  const Settings& settings);

// The step graph's inputs for these prompts, with an empty cache. It runs the encoder. Each graph
// is given only what it names.
TensorMap first_step(const DecoderGraphs& graphs, const TensorMap& prompts);

std::unique_ptr<TextModel> text_model_of(DecoderGraphs graphs);

}  // namespace burnish
