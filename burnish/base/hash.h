#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

// XXH3's 128-bit hash in hexadecimal, as `xxhsum -H2` prints it. It detects damage, not forgery.

namespace burnish {

inline constexpr size_t kHashDigits = 32;

inline bool is_hash(std::string_view text) {
  return text.size() == kHashDigits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string hash_bytes(std::string_view bytes);
// Reads the file in blocks, so memory does not grow with its size.
std::string hash_file(const std::filesystem::path& path);
// Copies the file's bytes into a new regular file, and returns their hash.
std::string copy_and_hash(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace burnish
