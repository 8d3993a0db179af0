#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace burnish {

// The tightest limits of a process's control groups and all their ancestors, in either version.
struct GroupLimits {
  std::optional<uint64_t> cores;        // whole ones, so it may be zero
  std::optional<uint64_t> free_memory;  // in bytes; cached files count as free
};

// `process` is its folder in /proc.
GroupLimits group_limits(const std::filesystem::path& process = "/proc/self");

}  // namespace burnish
