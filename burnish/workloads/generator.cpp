#include "burnish/workloads/generator.h"

#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/runtime/generation_config.h"

namespace burnish {
namespace {

void read_call(const Json& call, Generator& generator) {
  const Json& config = call.at("config");
  generator.positions = config.value("max_position_embeddings", generator.positions);
  generator.attention_window = call.value<int64_t>("attention_window", 0);
  const GenerateOptions options = read_generation_config(call).options;
  generator.ends = options.eos_token_id.value_or(Tokens());
  const auto word_or = [&](std::optional<int64_t> token, int64_t otherwise) {
    return token && *token >= 0 && *token < generator.words ? *token : otherwise;
  };
  generator.pad = word_or(options.pad_token_id, 0);
  if (config.at("is_encoder_decoder").get<bool>())
    generator.start = word_or(options.decoder_start_token_id, word_or(options.bos_token_id, 0));
  if (generator.inputs.front().name != kFeatures) return;
  const Shape window = generator.window();
  if (window.size() != 2 || window[0] < 1 || window[1] < 1 || !generator.encodes()) {
    throw Unsupported(strf("the model reads '{}' as {}, and not a window of a fixed size.",
                           kFeatures, describe(generator.inputs.front())));
  }
  generator.speech = read_speech(call, generator.words);
}

}  // namespace

Shape Generator::window() const {
  Shape sizes;
  for (const Dim& dim : inputs.front().shape.value_or(std::vector<Dim>()))
    sizes.push_back(dim.size);
  if (!sizes.empty()) sizes.erase(sizes.begin());
  return sizes;
}

Generator generator_for(Generation generation, const std::vector<ValueInfo>& outputs,
                        const std::string& call) {
  Generator generator{std::move(generation), call};
  const std::vector<Dim> logits =
      outputs.empty() ? std::vector<Dim>() : outputs.front().shape.value_or(std::vector<Dim>());
  if (generator.inputs.empty() || logits.size() != 2 || logits.back().size < 1)
    throw InputError("the text model has no inputs, or no row of logits.\nOptimize it again.");
  generator.words = logits.back().size;
  try {
    read_call(Json::parse(call), generator);
  } catch (const Json::exception& error) {
    throw InputError(
        strf("the model's generation settings cannot be read: {}.\nCorrect its generation config.",
             error.what()));
  }
  return generator;
}

}  // namespace burnish
