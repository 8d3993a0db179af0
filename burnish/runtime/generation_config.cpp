#include "burnish/runtime/generation_config.h"

#include <algorithm>
#include <array>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

template <typename Visit>
void each_setting(const Visit& visit) {
  using O = GenerateOptions;
  visit("max_new_tokens", &O::max_new_tokens);
  visit("min_new_tokens", &O::min_new_tokens);
  visit("max_length", &O::max_length);
  visit("min_length", &O::min_length);
  visit("num_beams", &O::num_beams);
  visit("num_return_sequences", &O::num_return_sequences);
  visit("length_penalty", &O::length_penalty);
  visit("early_stopping", &O::early_stopping);
  visit("do_sample", &O::do_sample);
  visit("temperature", &O::temperature);
  visit("top_k", &O::top_k);
  visit("top_p", &O::top_p);
  visit("min_p", &O::min_p);
  visit("seed", &O::seed);
  visit("repetition_penalty", &O::repetition_penalty);
  visit("no_repeat_ngram_size", &O::no_repeat_ngram_size);
  visit("bad_words_ids", &O::bad_words_ids);
  visit("suppress_tokens", &O::suppress_tokens);
  visit("begin_suppress_tokens", &O::begin_suppress_tokens);
  visit("forced_bos_token_id", &O::forced_bos_token_id);
  visit("forced_eos_token_id", &O::forced_eos_token_id);
  visit("renormalize_logits", &O::renormalize_logits);
  visit("eos_token_id", &O::eos_token_id);
  visit("pad_token_id", &O::pad_token_id);
  visit("bos_token_id", &O::bos_token_id);
  visit("decoder_start_token_id", &O::decoder_start_token_id);
}

// They say how transformers computes and what else it returns, or tune an assistant that has to be
// asked for by name.
constexpr auto kIdleSettings = std::to_array<std::string_view>(
    {"assistant_confidence_threshold", "assistant_lookbehind", "cache_config",
     "cache_implementation", "compile_config", "disable_compile", "max_cache_len",
     "max_matching_ngram_size", "num_assistant_tokens", "num_assistant_tokens_schedule",
     "output_logits", "output_scores", "prefill_chunk_size", "return_dict_in_generate",
     "target_lookbehind", "transformers_version", "use_cache"});
// These are off at 1, and all others at 0.
constexpr auto kFactorSettings = std::to_array<std::string_view>(
    {"encoder_repetition_penalty", "guidance_scale", "num_beam_groups", "typical_p"});
constexpr auto kAlwaysOnSettings = std::to_array<std::string_view>({"max_time"});

bool changes_nothing(const std::string& name, const Json& value) {
  const auto among = [&](const auto& names) { return std::ranges::count(names, name) > 0; };
  if (name.starts_with('_') || among(kIdleSettings) || value.empty()) return true;
  if (value.is_boolean()) return !value.get<bool>();
  return value.is_number() && !among(kAlwaysOnSettings) &&
         value.get<double>() == (among(kFactorSettings) ? 1 : 0);
}

// Each returns what it wants, if the value is something else.
const char* read_setting(const Json& value, int64_t& into) {
  if (!value.is_number_integer() || (value.is_number_unsigned() && value.get<int64_t>() < 0))
    return "a whole number";
  into = value.get<int64_t>();
  return nullptr;
}

const char* read_setting(const Json& value, uint64_t& into) {
  if (!value.is_number_integer() || (!value.is_number_unsigned() && value.get<int64_t>() < 0))
    return "a whole number from 0 up";
  into = value.get<uint64_t>();
  return nullptr;
}

const char* read_setting(const Json& value, double& into) {
  if (!value.is_number()) return "a number";
  into = value.get<double>();
  return nullptr;
}

const char* read_setting(const Json& value, bool& into) {
  if (!value.is_boolean()) return "true or false";
  into = value.get<bool>();
  return nullptr;
}

const char* read_setting(const Json& value, EarlyStopping& into) {
  into = EarlyStopping::never;
  if (!value.is_boolean()) return value == "never" ? nullptr : "true, false or \"never\"";
  into = value.get<bool>() ? EarlyStopping::at_once : EarlyStopping::heuristic;
  return nullptr;
}

const char* read_setting(const Json& value, Tokens& into) {
  const char* wanted = "a token, or a list of tokens";
  if (value.is_object() || value.is_null()) return wanted;
  // A number iterates as a list of itself.
  for (const Json& token : value) {
    if (read_setting(token, into.emplace_back())) return wanted;
  }
  return nullptr;
}

const char* read_setting(const Json& value, std::vector<Tokens>& into) {
  for (const Json& word : value) {
    if (!word.is_array() || read_setting(word, into.emplace_back()))
      return "a list of lists of tokens";
  }
  return nullptr;
}

}  // namespace

GenerationConfig read_generation_config(const Json& call, const Json& arguments) {
  Json settings = call.value("generation_config", Json::object());
  settings.update(arguments);
  // Left empty, it would be 50.
  if (arguments.contains("top_k") && arguments["top_k"].is_null()) settings["top_k"] = 0;
  GenerationConfig config;
  each_setting([&](const char* name, auto member) {
    const Json value = settings.value(name, Json());
    settings.erase(name);
    if (value.is_null()) return;
    if (const char* wanted = read_setting(value, (config.options.*member).emplace()))
      throw InputError(strf("{} is {}.\nGive {}.", name, first_line(value.dump()), wanted));
  });
  for (const auto& item : settings.items()) {
    if (!changes_nothing(item.key(), item.value())) config.lacking.push_back(item.key());
  }
  return config;
}

GenerationConfig over_generation_config(const Json& call, GenerateOptions options) {
  GenerationConfig config = read_generation_config(call);
  each_setting([&](const char* /*name*/, auto member) {
    if (!(options.*member)) options.*member = config.options.*member;
  });
  config.options = std::move(options);
  return config;
}

}  // namespace burnish
