#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

std::string vstrf(fmt::string_view pattern, fmt::format_args args);

// fmt::format, with the formatter compiled once instead of in every file.
template <typename... Args>
std::string strf(fmt::format_string<Args...> pattern, Args&&... args) {
  return vstrf(pattern.get(), fmt::make_format_args(args...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// The same without the empty ones.
std::string join_present(std::vector<std::string> parts, std::string_view separator);

// A sentence without its full stop.
std::string as_clause(std::string sentence);

// 'a', 'b', 'c'; a long list is cut, with the count of the rest.
std::string quoted_list(const std::vector<std::string>& names);

// The first line of a message, cut if it is very long.
std::string first_line(std::string_view text);

// "1 sample", "2 samples".
std::string counted(uint64_t count, std::string_view noun);

// A share as "0.42%", with three significant digits at most.
std::string percent(double share);

}  // namespace burnish
