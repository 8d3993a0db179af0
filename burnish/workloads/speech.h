#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "burnish/generation/options.h"
#include "burnish/runtime/json.h"

// An encoder-decoder that reads a window of sound, as Whisper does. Its answer opens with a
// language, a task and perhaps a token that turns timestamps off. Text has the tokens below the
// stop token, and timestamps those above that last one.

namespace burnish {

// f32[batch, bands, frames]: a log-mel spectrogram.
inline constexpr const char* kFeatures = "input_features";
// The encoder has a position for so many frames, and the vocabulary a timestamp.
inline constexpr int64_t kFramesPerPosition = 2;
inline constexpr double kSecondsPerFrame = 0.01;

struct Speech {
  int64_t start = 0;
  int64_t end = 0;
  int64_t no_timestamps = 0;
  std::optional<int64_t> latest_first_timestamp;  // counted from the first
  // By code. Both are empty for a model of one language.
  std::map<std::string, int64_t> languages;
  std::map<std::string, int64_t> tasks;
  std::map<std::string, std::string> language_codes;  // by name

  // The model's own defaults. An empty language is detected.
  std::string language;
  std::string task;
  bool timestamps = false;

  int64_t first_timestamp() const { return no_timestamps + 1; }
};

// From a package's call. Throws InputError if a token is not among the model's words.
Speech read_speech(const Json& call, int64_t words);
// Whether read_speech() is what reads that key of the generation config.
bool is_speech_setting(std::string_view name);

// Each takes an empty string for the model's default, and gives nothing if there is no such token.
// They throw InputError for one that the model does not have.
std::optional<int64_t> language_token(const Speech& speech, std::string language);
std::optional<int64_t> task_token(const Speech& speech, std::string task);

// From the logits after the start token. The model must have languages.
int64_t likeliest_language(const Speech& speech, std::span<const float> logits);
// Empty if the token is no language's.
std::string language_code(const Speech& speech, int64_t token);

}  // namespace burnish
