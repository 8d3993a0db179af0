#include "burnish/api/generate.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/generation/plan.h"
#include "burnish/generation/rows.h"
#include "burnish/runtime/feed.h"
#include "burnish/runtime/generation_config.h"

namespace burnish {
namespace {

// As the model's config gives it, or else `otherwise`.
int64_t model_size(const Package::State& state, const char* name, int64_t otherwise) {
  return state.call.json.value("config", Json::object()).value(name, otherwise);
}

Tensor as_tokens(const char* name, const Tensor& tensor) {
  if (tensor.rank() != 2 || tensor.size() == 0) {
    throw InputError(strf("'{}' is {}.\nGive a row for each prompt, with at least one token.", name,
                          describe(tensor)));
  }
  return convert_for({name, DType::i64}, tensor);
}

// As in transformers, a causal model's padding is told by its token, unless that also ends a text.
Tensor inferred_mask(const Tensor& tokens, const GenerateOptions& options, bool encodes) {
  const std::optional<int64_t> pad = options.pad_token_id;
  const bool tells =
      !encodes && pad && std::ranges::count(options.eos_token_id.value_or(Tokens()), *pad) == 0;
  Tokens mask = tokens.to_ints();
  for (int64_t& token : mask) token = tells && token == pad ? 0 : 1;
  return Tensor::of(tokens.shape(), mask);
}

// An encoder-decoder's answers begin with its start token, which is added unless one has it.
Tensor started_answers(const TensorMap& inputs, const GenerateOptions& options) {
  const auto start =
      options.decoder_start_token_id ? options.decoder_start_token_id : options.bos_token_id;
  if (!start) {
    throw InputError(
        "the model's generation config has no token to start an answer with.\nGive "
        "decoder_start_token_id.");
  }
  const auto starts = [&](size_t rows) {
    return Tensor::of<int64_t>({static_cast<int64_t>(rows), 1}, Tokens(rows, *start));
  };
  if (!inputs.contains(kDecoderTokens)) {
    const Shape& shape = inputs.begin()->second.shape();
    return starts(shape.empty() ? 0 : static_cast<size_t>(shape[0]));
  }
  Tensor given = as_tokens(kDecoderTokens, inputs.at(kDecoderTokens));
  std::vector<Tokens> rows;
  for (int64_t row = 0; row < given.shape()[0]; ++row) {
    if (rows.emplace_back(given.rows(row, 1).to_ints()).front() == *start) return given;
  }
  return extend_rows(starts(rows.size()), rows);
}

void check_vocabulary(const Package::State& state, const TensorMap& prompts) {
  const ValueInfo& logits = state.outputs.front();
  if (!logits.shape || logits.shape->empty() || !logits.shape->back().is_fixed()) return;
  const int64_t words = logits.shape->back().size;
  for (const char* name : {kTokens, kDecoderTokens}) {
    if (!prompts.contains(name)) continue;
    const auto [least, most] = std::ranges::minmax(prompts.at(name).values<int64_t>());
    // An encoder may have a vocabulary of its own.
    const bool is_answered = name == std::string_view(growing_input(prompts));
    if (least >= 0 && (most < words || !is_answered)) continue;
    throw InputError(
        strf("'{}' has tokens from {} to {}, and the model has {} words.\nGive tokens from the "
             "model's own tokenizer.",
             name, least, most, words));
  }
}

TensorMap complete_prompts(const Package::State& state, TensorMap inputs,
                           const GenerateOptions& options) {
  if (inputs.empty()) throw InputError("there is no prompt.\nGive at least one.");
  const bool encodes = state.has_input(kDecoderTokens);
  if (inputs.contains(kTokens)) {
    inputs[kTokens] = as_tokens(kTokens, inputs[kTokens]);
    if (!inputs.contains(kMask) && state.has_input(kMask))
      inputs[kMask] = inferred_mask(inputs[kTokens], options, encodes);
  }
  // PyTorch's callers may have made it of floats.
  if (inputs.contains(kMask) && is_float(inputs[kMask].dtype())) {
    Tokens mask;
    for (const double value : inputs[kMask].to_doubles()) mask.push_back(value == 0 ? 0 : 1);
    inputs[kMask] = Tensor::of(inputs[kMask].shape(), mask);
  }
  if (encodes) {
    Tensor answers = started_answers(inputs, options);
    inputs[kDecoderTokens] = std::move(answers);
  }
  TensorMap prompts = feed_for(state, inputs);
  check_prompts(prompts);
  check_vocabulary(state, prompts);
  return prompts;
}

}  // namespace

void require_generation(const Package::State& state) {
  require_variants(state, "run");
  if (state.folder.manifest.has_feature(kSpeech)) {
    throw InputError(
        "the package transcribes speech, and takes no prompt.\nUse transcribe(), or give the "
        "command a recording as --data.");
  }
  if (state.generates) return;
  throw InputError(
      "the package was made from one call, and does not generate text.\nOptimize a causal or "
      "encoder-decoder model of transformers, and name no metric.");
}

GenerateOptions generate_options(const Package& package, const GenerateOptions& options) {
  require_generation(package.state());
  GenerationConfig config = over_generation_config(package.state().call.json, options);
  if (config.lacking.empty()) return std::move(config.options);
  throw Unsupported(
      strf("the model's generation config sets {}, which Burnish's loop does not have.\nGenerate "
           "from Python, with transformers installed or with that set to None.",
           quoted_list(config.lacking)));
}

TensorMap padded_prompts(const Package& package, const std::vector<Tokens>& prompts,
                         const GenerateOptions& options) {
  if (prompts.empty()) throw InputError("there is no prompt.\nGive at least one.");
  size_t length = 0;
  for (size_t i = 0; i < prompts.size(); ++i) {
    if (prompts[i].empty())
      throw InputError(strf("prompt {} has no token.\nGive at least one.", i));
    length = std::max(length, prompts[i].size());
  }
  const Package::State& state = package.state();
  int64_t pad = options.pad_token_id.value_or(0);
  if (pad < 0 || pad >= model_size(state, "vocab_size", INT64_MAX)) pad = 0;
  Tokens tokens(prompts.size() * length, pad);
  Tokens mask(tokens.size());
  for (size_t i = 0; i < prompts.size(); ++i) {
    const size_t padding = state.has_input(kDecoderTokens) ? 0 : length - prompts[i].size();
    std::ranges::copy(prompts[i], &tokens[i * length + padding]);
    std::fill_n(&mask[i * length + padding], prompts[i].size(), 1);
  }
  const Shape shape = {std::ssize(prompts), static_cast<int64_t>(length)};
  return {{kTokens, Tensor::of(shape, tokens)}, {kMask, Tensor::of(shape, mask)}};
}

Generating start_generating(const Package& package, const TensorMap& inputs,
                            GenerateOptions options, int64_t usual_new_tokens, LoopHooks hooks) {
  require_generation(package.state());
  Generating call{complete_prompts(package.state(), inputs, options)};
  if (!options.max_new_tokens && !options.max_length) {
    const int64_t length = call.prompts.at(growing_input(call.prompts)).shape()[1];
    const int64_t positions = model_size(package.state(), "max_position_embeddings", INT64_MAX);
    if (length >= positions) {
      throw InputError(
          strf("the prompt has {} tokens, and the model has {} positions.\nShorten it.", length,
               positions));
    }
    options.max_new_tokens = std::min(usual_new_tokens, positions - length);
  }
  call.max_new_tokens = options.max_new_tokens;
  call.decoder = open_decoder(package, options.full_logits ? Logits::full : Logits::usual);
  call.loop = start_decoding(*call.decoder, call.prompts, options, std::move(hooks));
  return call;
}

std::vector<Continuation> Package::generate(const std::vector<Tokens>& prompts,
                                            const GenerateOptions& given) const {
  const GenerateOptions options = generate_options(*this, given);
  const Generating call =
      start_generating(*this, padded_prompts(*this, prompts, options), options, kUsualNewTokens);
  return finish_decoding(*call.loop, options);
}

}  // namespace burnish
