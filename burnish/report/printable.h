#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace burnish {

// The text with U+FFFD in place of each byte that is not part of valid UTF-8.
std::string valid_utf8(std::string_view text);

// One line that cannot steer a terminal: line breaks and tabs become spaces, and other control
// characters, changes of writing direction and invalid bytes become U+FFFD.
std::string printable(std::string_view text);

// Columns that valid UTF-8 takes, at one a character.
size_t text_width(std::string_view text);

// The printable end of a name, which tells layers apart, within `width` columns.
std::string ending(std::string_view name, size_t width);

}  // namespace burnish
