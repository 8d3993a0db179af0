#pragma once

#include <string>
#include <vector>

#include "burnish/ir/samples.h"
#include "burnish/workloads/generator.h"

// The user's samples for a model that generates text.

namespace burnish {

struct Prompt {
  std::vector<int64_t> tokens;        // without padding
  std::vector<int64_t> continuation;  // empty if the user gave none
  Tensor features;                    // of a recording, in place of tokens

  // The positions that the model reads it in.
  size_t size() const;
};

// In a recording's continuation, it stands for the language that the reference detects.
inline constexpr int64_t kDetectedLanguage = -2;

// The arrays that a reader makes. A sample needs only the first.
std::vector<ValueInfo> prompt_arrays(const Generator& generator);
// The names of those that a sample may have besides.
std::vector<std::string> optional_prompt_arrays(const Generator& generator);

// Samples as prompts that leave room for their continuations.
class Prompts {
 public:
  // Each fourth sample is padded by so many tokens, as batches are.
  static constexpr int64_t kPadding = 3;

  // Throws InputError unless each sample is a prompt in the model's words.
  Prompts(const Generator& generator, std::shared_ptr<const Samples> samples);

  // As the user gave it.
  Prompt whole(size_t index) const;
  // Cut to fit. A transcript gains the tokens that open and end an answer.
  Prompt get(size_t index) const;
  // The most tokens that a continuation is scored on.
  size_t length() const { return length_; }
  // The samples' arrays that are read.
  std::vector<ValueInfo> inputs() const;
  // On what was cut.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  const Generator& generator_;
  std::shared_ptr<const Samples> samples_;
  std::string follows_;  // the array of continuations, if there is one
  size_t length_ = 0;
  size_t room_ = 0;  // for a prompt's tokens
  std::vector<std::string> notes_;
};

}  // namespace burnish
