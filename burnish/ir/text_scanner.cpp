#include "burnish/ir/text_scanner.h"

#include <algorithm>
#include <charconv>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '/';
}

bool in_word(char c) {
  return starts_name(c) || (c >= '0' && c <= '9') || c == '.' || c == ':' || c == '+' || c == '-';
}

}  // namespace

std::string quote(std::string_view text) {
  std::string out = "\"";
  for (char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte > '~') {
      out += strf("\\x{:02x}", byte);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

std::string spell_name(std::string_view name) {
  const bool plain =
      !name.empty() && name != "_" && starts_name(name[0]) && std::ranges::all_of(name, in_word);
  return plain ? std::string(name) : quote(name);
}

void TextScanner::skip_blanks() {
  next_ = std::min(text_.find_first_not_of(" \t\r", next_), text_.size());
  if (text_.substr(next_).starts_with('#')) next_ = std::min(text_.find('\n', next_), text_.size());
}

bool TextScanner::at_end() {
  skip_blanks();
  return next_ == text_.size();
}

char TextScanner::peek() { return at_end() ? '\0' : text_[next_]; }

bool TextScanner::accept(char mark) {
  if (peek() != mark) return false;
  ++next_;
  return true;
}

void TextScanner::expect(char mark) {
  if (!accept(mark)) fail_expecting(strf("'{}'", mark));
}

void TextScanner::skip_lines() {
  while (peek() == '\n') ++next_;
}

std::string_view TextScanner::peek_word() {
  skip_blanks();
  size_t end = next_;
  while (end < text_.size() && in_word(text_[end])) ++end;
  return text_.substr(next_, end - next_);
}

std::string_view TextScanner::word() {
  const std::string_view found = peek_word();
  next_ += found.size();
  return found;
}

bool TextScanner::accept_word(std::string_view wanted) {
  if (peek_word() != wanted) return false;
  next_ += wanted.size();
  return true;
}

std::string TextScanner::string() {
  if (peek() != '"') fail_expecting("a string in quotes");
  std::string out;
  for (size_t i = next_ + 1; i < text_.size() && text_[i] != '\n'; ++i) {
    const std::string_view rest = text_.substr(i);
    if (rest[0] == '"') {
      next_ = i + 1;
      return out;
    }
    unsigned char byte = 0;
    if (rest[0] != '\\') {
      out += rest[0];
    } else if (rest.starts_with("\\\"") || rest.starts_with("\\\\")) {
      out += text_[++i];
    } else if (rest.starts_with("\\x") && rest.size() > 4 &&
               std::from_chars(&rest[2], &rest[4], byte, 16).ptr == &rest[4]) {
      out += static_cast<char>(byte);
      i += 3;
    } else {
      next_ = i;
      fail(R"(the escapes are \", \\ and \xHH)");
    }
  }
  fail("the string does not end on its line");
}

std::string TextScanner::name() {
  if (peek() == '"') return string();
  if (peek_word().empty()) fail_expecting("a name");
  return accept_word("_") ? "" : std::string(word());
}

void TextScanner::fail(const std::string& problem) {
  skip_blanks();
  const std::string_view before = text_.substr(0, next_);
  const size_t newline = before.rfind('\n');
  throw InputError(strf("line {}, column {}: {}.\nSee docs/formats.md for the syntax.",
                        std::ranges::count(before, '\n') + 1,
                        newline == std::string_view::npos ? next_ + 1 : next_ - newline, problem));
}

void TextScanner::fail_expecting(const std::string& wanted) {
  constexpr size_t kLongestShown = 40;
  std::string found = "the end of the line";
  if (!at_end() && peek() != '\n') {
    found = quote(text_.substr(next_, std::clamp<size_t>(peek_word().size(), 1, kLongestShown)));
  }
  fail(strf("expected {}, but found {}", wanted, found));
}

}  // namespace burnish
