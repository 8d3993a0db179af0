#pragma once

#include <string_view>

namespace burnish::cli {

// Writes to stdout, and ends the last line. A reader that has left is no error; a full disk is.
void print_result(std::string_view text);
// A part of a text that a model wrote, which may not steer a terminal. Returns whether anyone still
// reads.
bool print_piece(std::string_view text);

// These write to stderr.
void print_status(std::string_view text) noexcept;
void print_warning(std::string_view message);
void print_error(std::string_view message);

bool stderr_is_terminal();

}  // namespace burnish::cli
