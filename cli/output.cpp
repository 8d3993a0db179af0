#include "cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "burnish/base/error.h"
#include "burnish/base/file.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"

namespace burnish::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool write_all(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

bool print_out(std::string_view text) {
  if (write_all(stdout, text)) return true;
  if (errno == EPIPE) return false;
  throw RuntimeFailure(
      strf("the result could not be printed: {}.\nCheck where stdout leads.", system_error_text()));
}

void print_labelled(std::string_view label, int colour, std::string_view message) {
  const bool coloured = stderr_is_terminal() && environment("NO_COLOR").empty();
  std::string text = coloured ? strf("\x1b[1;{}m{}:\x1b[0m ", colour, label) : strf("{}: ", label);
  for (size_t at = 0; at < message.size();) {
    const size_t end = std::min(message.find('\n', at), message.size());
    text += printable(message.substr(at, end - at)) + "\n";
    at = end + 1;
  }
  print_status(text);
}

}  // namespace

void print_result(std::string_view text) {
  if (print_out(text) && !text.ends_with('\n')) print_out("\n");
}

bool print_piece(std::string_view text) {
  if (isatty(STDOUT_FILENO) != 1) return print_out(text);
  std::string shown;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of("\n\t", at), text.size());
    shown.append(printable(text.substr(at, end - at))).append(text.substr(end, 1));
    at = end + 1;
  }
  return print_out(shown);
}

void print_status(std::string_view text) noexcept { write_all(stderr, text); }

void print_warning(std::string_view message) {
  constexpr int kYellow = 33;
  print_labelled("warning", kYellow, message);
}

void print_error(std::string_view message) {
  constexpr int kRed = 31;
  print_labelled("error", kRed, message);
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb"; }

}  // namespace burnish::cli
