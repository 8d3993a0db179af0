#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The words, strings and punctuation of the text form.

namespace burnish {

// The opset of a text without an `opset` line.
inline constexpr int kDefaultTextOpset = 17;

// The text in quotes, with escapes for quotes, backslashes and unprintable bytes.
std::string quote(std::string_view text);
// The name itself if it is a plain word, otherwise quote(name).
std::string spell_name(std::string_view name);

// Every method first skips blanks and comments. A copy serves as look-ahead.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : text_(text) {}

  bool at_end();
  // The next character, or NUL at the end.
  char peek();
  bool accept(char mark);
  void expect(char mark);
  void skip_lines();

  // A run of letters, digits and `_./:+-`; empty if none comes next.
  std::string_view peek_word();
  std::string_view word();
  bool accept_word(std::string_view wanted);
  std::string string();
  // A word or a string; empty for `_`.
  std::string name();

  // Calls `item` for each entry of a list that `close` ends. The list may span lines.
  template <typename Item>
  void list(char close, const Item& item) {
    skip_lines();
    if (accept(close)) return;
    do {
      skip_lines();
      item();
      skip_lines();
    } while (accept(','));
    expect(close);
  }

  // Both throw InputError, placed at the next token.
  [[noreturn]] void fail(const std::string& problem);
  [[noreturn]] void fail_expecting(const std::string& wanted);

 private:
  void skip_blanks();

  std::string_view text_;
  size_t next_ = 0;
};

}  // namespace burnish
