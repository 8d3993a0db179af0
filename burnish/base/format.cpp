#define FMT_HEADER_ONLY
#include "burnish/base/format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace burnish {

std::string vstrf(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string join_present(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return join(parts, separator);
}

std::string as_clause(std::string sentence) {
  if (sentence.ends_with('.')) sentence.pop_back();
  return sentence;
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) parts.push_back("'" + names[i] + "'");
  if (names.size() > kShown) parts.push_back(fmt::format("and {} more", names.size() - kShown));
  return join(parts);
}

std::string first_line(std::string_view text) {
  constexpr size_t kLongest = 240;
  const std::string line(text.substr(0, text.find('\n')));
  return line.size() > kLongest ? line.substr(0, kLongest) + "..." : line;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  const double value = 100 * share;
  if (std::abs(value) >= 99.95) return fmt::format("{:.0f}%", value);
  if (std::abs(value) >= 1) return fmt::format("{:.3g}%", value);
  return fmt::format("{:.2g}%", value);
}

}  // namespace burnish
