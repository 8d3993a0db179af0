#include "burnish/workloads/prompts.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/teacher_forcing.h"

namespace burnish {
namespace {

constexpr size_t kDrawnTokens = 32;
constexpr size_t kMostGivenTokens = 64;
constexpr size_t kMostSpokenTokens = 128;
constexpr const char* kTranscript = "transcript";
// An encoder-decoder's answer, which has its own special tokens. A continuation has none.
constexpr const char* kTarget = "target";

ValueInfo token_rows(const std::string& name) { return {name, DType::i64, std::vector<Dim>(2)}; }

bool is_token_row(const Tensor& tensor) { return tensor.rank() == 1 && is_integer(tensor.dtype()); }

std::string arrays_text(const TensorMap& sample) {
  std::vector<std::string> found;
  for (const auto& [name, tensor] : sample)
    found.push_back(strf("'{}' {}", name, describe(tensor)));
  return join(found);
}

Tensor window_features(const TensorMap& sample, size_t index, const Shape& window) {
  const auto own = sample.contains(kFeatures) ? sample.find(kFeatures) : sample.find("");
  if (own != sample.end() && own->second.shape() == window && is_float(own->second.dtype()))
    return own->second.cast(DType::f32).aligned();
  throw InputError(
      strf("sample {} has no floats {} named '{}'; found {}.\nGive a folder of recordings, or "
           "batches as the model's feature extractor returns them.",
           index, to_string(window), kFeatures, arrays_text(sample)));
}

std::vector<int64_t> as_answer(const Speech& speech, const std::vector<int64_t>& transcript) {
  std::vector<int64_t> answer;
  if (!speech.languages.empty())
    answer.push_back(language_token(speech, "").value_or(kDetectedLanguage));
  if (const auto task = task_token(speech, "")) answer.push_back(*task);
  answer.push_back(speech.no_timestamps);
  answer.insert(answer.end(), transcript.begin(), transcript.end());
  answer.push_back(speech.end);
  return answer;
}

std::vector<int64_t> unpadded_tokens(const TensorMap& sample, size_t index) {
  const auto row = sample.contains(kTokens) ? sample.find(kTokens) : sample.find("");
  const auto mask = sample.find(kMask);
  if (row == sample.end() || !is_token_row(row->second) ||
      (mask != sample.end() && mask->second.shape() != row->second.shape())) {
    throw InputError(
        strf("prompt {} has no row of tokens named '{}', with any mask of its shape; found {}.\n"
             "Give texts, or batches as a tokenizer returns them.",
             index, kTokens, arrays_text(sample)));
  }
  std::vector<int64_t> tokens = row->second.to_ints();
  if (mask == sample.end()) return tokens;
  const std::vector<int64_t> kept = mask->second.to_ints();
  std::vector<int64_t> real;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (kept[i] != 0) real.push_back(tokens[i]);
  }
  return real;
}

void check_words(const Prompt& prompt, size_t index, int64_t words) {
  std::string fault = "no token";
  if (prompt.size() > 0) {
    std::vector<int64_t> all = prompt.tokens;
    all.insert(all.end(), prompt.continuation.begin(), prompt.continuation.end());
    if (all.empty()) return;
    const auto [least, most] = std::ranges::minmax(all);
    if (least >= 0 && most < words) return;
    fault = strf("tokens from {} to {}", least, most);
  }
  throw InputError(
      strf("prompt {} has {}, and the model has {} words.\nGive prompts from the model's own "
           "tokenizer.",
           index, fault, words));
}

}  // namespace

size_t Prompt::size() const {
  return features.rank() == 2 ? static_cast<size_t>(features.shape()[1] / kFramesPerPosition)
                              : tokens.size();
}

std::vector<ValueInfo> prompt_arrays(const Generator& generator) {
  if (generator.speech) return {generator.inputs.front(), token_rows(kTranscript)};
  return {token_rows(kTokens), token_rows(kMask),
          token_rows(generator.encodes() ? kTarget : kContinuation)};
}

std::vector<std::string> optional_prompt_arrays(const Generator& generator) {
  if (generator.speech) return {kTranscript};
  if (!generator.encodes()) return {kMask, kContinuation};
  return {kMask, kContinuation, kTarget, kLabels};
}

Prompts::Prompts(const Generator& generator, std::shared_ptr<const Samples> samples)
    : generator_(generator), samples_(std::move(samples)) {
  if (samples_->size() == 0) throw InputError("there are no prompts.\nGive at least one.");
  const TensorMap first = samples_->get(0);
  for (const std::string& name : optional_prompt_arrays(generator)) {
    if (follows_.empty() && name != kMask && first.contains(name) && is_token_row(first.at(name)))
      follows_ = name;
  }
  std::vector<size_t> own;
  std::vector<size_t> given;
  for (size_t index = 0; index < samples_->size(); ++index) {
    const Prompt prompt = whole(index);
    check_words(prompt, index, generator.words);
    own.push_back(prompt.tokens.size());
    given.push_back(prompt.continuation.size());
  }
  const auto positions = static_cast<size_t>(std::max(generator.positions, 2 * kPadding + 2));
  const size_t longest = std::ranges::max(given);
  const size_t wanted = longest > 0 ? std::min(longest, kMostGivenTokens) : kDrawnTokens;
  length_ = std::min(generator.speech ? kMostSpokenTokens : wanted, positions / 2);
  room_ = positions - kPadding - (generator.encodes() ? 0 : length_);
  if (const auto cut = std::ranges::count_if(given, [&](size_t size) { return size > length_; }))
    notes_.push_back(strf("{} continuations are scored on their first {} tokens.", cut, length_));
  if (const auto cut = std::ranges::count_if(own, [&](size_t size) { return size > room_; }))
    notes_.push_back(strf("{} prompts were cut to {} tokens, to leave room for more.", cut, room_));
}

Prompt Prompts::whole(size_t index) const {
  const TensorMap sample = samples_->get(index);
  Prompt prompt;
  if (generator_.speech) {
    prompt.features = window_features(sample, index, generator_.window());
  } else {
    prompt.tokens = unpadded_tokens(sample, index);
  }
  if (!follows_.empty() && sample.contains(follows_))
    prompt.continuation = sample.at(follows_).to_ints();
  std::erase_if(prompt.continuation, [](int64_t token) { return token < 0; });
  return prompt;
}

Prompt Prompts::get(size_t index) const {
  Prompt prompt = whole(index);
  std::vector<int64_t>& tokens = prompt.tokens;
  // A causal model continues from the end.
  if (!generator_.encodes() && tokens.size() > room_)
    tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(room_));
  tokens.resize(std::min(tokens.size(), room_));
  if (generator_.speech && !prompt.continuation.empty())
    prompt.continuation = as_answer(*generator_.speech, prompt.continuation);
  prompt.continuation.resize(std::min(prompt.continuation.size(), length_));
  return prompt;
}

std::vector<ValueInfo> Prompts::inputs() const {
  std::vector<ValueInfo> inputs = {generator_.inputs.front()};
  if (!generator_.speech && samples_->shapes(0).contains(kMask))
    inputs.push_back(token_rows(kMask));
  if (!follows_.empty()) inputs.push_back(token_rows(follows_));
  return inputs;
}

}  // namespace burnish
