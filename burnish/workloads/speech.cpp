#include "burnish/workloads/speech.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/runtime/generation_config.h"

namespace burnish {
namespace {

using NamedTokens = std::map<std::string, int64_t>;

// "en" of "<|en|>"
std::string bare_name(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const bool is_token = name.size() > 4 && name.starts_with("<|") && name.ends_with("|>");
  return is_token ? name.substr(2, name.size() - 4) : name;
}

std::string name_of_token(const NamedTokens& named, int64_t token) {
  const auto found = std::ranges::find(named, token, &NamedTokens::value_type::second);
  return found == named.end() ? "" : found->first;
}

int64_t token_by_name(const NamedTokens& named, const std::string& name, std::string_view kind) {
  if (named.contains(name)) return named.at(name);
  std::vector<std::string> known;
  for (const auto& [own, token] : named) known.push_back(own);
  throw InputError(strf("the model has no {} '{}'.\n{}.", kind, name,
                        known.empty() ? strf("It knows only one, so leave the {} out", kind)
                                      : "Choose from " + join(known)));
}

// Older configs have the defaults as tokens that they force.
void read_defaults(const Json& settings, Speech& speech) {
  if (settings.value("language", Json()).is_string()) settings["language"].get_to(speech.language);
  if (settings.value("task", Json()).is_string()) settings["task"].get_to(speech.task);
  speech.timestamps = settings.value("return_timestamps", Json()) == true;
  if (!speech.language.empty() || !speech.task.empty()) return;
  for (const Json& forced : settings.value("forced_decoder_ids", Json())) {
    if (forced.at(1).is_null()) continue;
    speech.language += name_of_token(speech.languages, forced.at(1).get<int64_t>());
    speech.task += name_of_token(speech.tasks, forced.at(1).get<int64_t>());
  }
}

}  // namespace

Speech read_speech(const Json& call, int64_t words) {
  const Json& settings = call.at("generation_config");
  const auto word = [&](std::string_view name, std::optional<int64_t> token) {
    if (token && *token >= 0 && *token < words) return *token;
    throw InputError(
        strf("the model's generation config has no {} among its {} words.\nGive it the generation "
             "config of the model that it was trained from.",
             name, words));
  };
  const GenerateOptions options = read_generation_config(call).options;
  const Tokens ends = options.eos_token_id.value_or(Tokens());
  Speech speech{
      word("decoder_start_token_id", options.decoder_start_token_id),
      word("eos_token_id", ends.empty() ? -1 : ends.front()),
      word("no_timestamps_token_id", settings.value<int64_t>("no_timestamps_token_id", -1))};
  if (const Json latest = settings.value("max_initial_timestamp_index", Json()); latest.is_number())
    speech.latest_first_timestamp = std::clamp<int64_t>(latest.get<int64_t>(), 0, words);
  const auto named = [&](const char* key) {
    NamedTokens tokens;
    const Json table =
        settings.value("is_multilingual", Json()) == false ? Json() : settings.value(key, Json());
    for (const auto& item : table.items())
      tokens[bare_name(item.key())] = word(item.key(), item.value().get<int64_t>());
    return tokens;
  };
  speech.languages = named("lang_to_id");
  speech.tasks = named("task_to_id");
  call.value("language_codes", Json::object()).get_to(speech.language_codes);
  read_defaults(settings, speech);
  return speech;
}

bool is_speech_setting(std::string_view name) {
  // The first two serve only word timestamps and earlier text, which other settings turn on.
  constexpr auto kSettings = std::to_array<std::string_view>(
      {"alignment_heads", "prev_sot_token_id", "forced_decoder_ids", "is_multilingual",
       "lang_to_id", "language", "max_initial_timestamp_index", "no_timestamps_token_id",
       "return_timestamps", "task", "task_to_id"});
  return std::ranges::count(kSettings, name) > 0;
}

std::optional<int64_t> language_token(const Speech& speech, std::string language) {
  if (language.empty() && !speech.languages.empty()) language = speech.language;
  if (language.empty()) return std::nullopt;
  language = bare_name(language);
  if (speech.language_codes.contains(language)) language = speech.language_codes.at(language);
  return token_by_name(speech.languages, language, "language");
}

std::optional<int64_t> task_token(const Speech& speech, std::string task) {
  if (speech.tasks.empty() && (task.empty() || task == "transcribe")) return std::nullopt;
  if (task.empty()) task = speech.task.empty() ? "transcribe" : speech.task;
  return token_by_name(speech.tasks, task, "task");
}

int64_t likeliest_language(const Speech& speech, std::span<const float> logits) {
  return std::ranges::max_element(
             speech.languages, {},
             [&](const auto& language) { return logits[static_cast<size_t>(language.second)]; })
      ->second;
}

std::string language_code(const Speech& speech, int64_t token) {
  return name_of_token(speech.languages, token);
}

}  // namespace burnish
