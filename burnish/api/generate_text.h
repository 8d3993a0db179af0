#pragma once

#include <functional>
#include <string>

#include "burnish/api/generate.h"

// Generating from text, through the host's tokenizer.

namespace burnish {

// For a prompt of text, where neither the call nor the model gives a length.
inline constexpr int64_t kUsualNewTokensOfText = 256;

class Tokenizer {
 public:
  // Takes the next tokens, and gives the text that they add. Until the last, it holds back a
  // character that is not complete.
  using Reader = std::function<std::string(const Tokens& tokens, bool is_last)>;

  virtual ~Tokenizer() = default;

  // With `chat`, the text is a user's message if the model has a chat template.
  virtual Tokens encode(const std::string& text, bool chat) = 0;
  // With the special tokens.
  virtual std::string spell(const Tokens& tokens) = 0;
  // For what follows these tokens. It leaves the special ones out.
  virtual Reader reader(const Tokens& before) = 0;
};

struct PromptOptions {
  GenerateOptions generate;
  DataOptions data_options;
  bool no_chat = false;  // a prompt does not go through the chat template
};

// A record for each sequence. If there is one sequence, `stream` is given its text piece by
// piece, and returns whether to go on.
std::vector<Json> continue_prompt(const Package& package, const std::string& prompt,
                                  const PromptOptions& options, const Host& host,
                                  const std::function<bool(const std::string&)>& stream = {});

// Writes those records as JSON lines for the prompts of the data, `batch` at a time. Returns the
// number of prompts.
size_t continue_to_file(const Package& package, const Data& data, const PromptOptions& options,
                        std::optional<int> batch, const fs::path& output, const Host& host);

}  // namespace burnish
