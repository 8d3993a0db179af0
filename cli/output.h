#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace burnish::cli {

// Writes to stdout, and ends the last line. A reader that has left is no error; a full disk is.
void print_result(std::string_view text);

// These write to stderr.
void print_status(std::string_view text) noexcept;
void print_warning(std::string_view message);
void print_error(std::string_view message);

bool stderr_is_terminal();

// Rows with aligned columns, as lines. Cells are made printable.
std::string columns(const std::vector<std::vector<std::string>>& rows);

}  // namespace burnish::cli
