#include "burnish/report/printable.h"

#include <algorithm>
#include <array>
#include <bit>

namespace burnish {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

struct Character {
  char32_t code = 0;
  size_t length = 0;  // zero if the text does not start with valid UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return {};
    code = code << 6 | (static_cast<unsigned char>(text[i]) & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kSmallest[length] || surrogate || code > 0x10ffff) return {};
  return {code, length};
}

bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string filtered(std::string_view text, bool keep_controls) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length > 0 && (keep_controls || !is_control(code))) {
      result += text.substr(0, length);
    } else {
      result += code == '\n' || code == '\t' ? " " : kReplacement;
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace

std::string valid_utf8(std::string_view text) { return filtered(text, true); }

std::string printable(std::string_view text) { return filtered(text, false); }

size_t text_width(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

std::string ending(std::string_view name, size_t width) {
  std::string text = printable(name);
  if (text_width(text) <= width) return text;
  size_t start = text.size();
  for (size_t kept = 3; kept < width;) kept += is_continuation(text[--start]) ? 0 : 1;
  return "..." + text.substr(start);
}

}  // namespace burnish
