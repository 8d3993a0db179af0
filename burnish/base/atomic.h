#pragma once

#include <functional>

#include "burnish/base/file.h"

// Writes that leave the old content or the complete new one, whatever happens. The new content is
// made in a hidden folder beside the target, synced and renamed. Missing parents are created, and a
// symbolic link is written through. What a killed process left behind goes with the next write.

namespace burnish {

inline constexpr std::string_view kStagingPrefix = ".burnish-partial-";

// Is given a path that does not exist yet, and creates it.
using WriteFunction = std::function<void(const fs::path& temporary)>;

// The absolute path that a write to `target` lands on, without links or a trailing slash.
fs::path resolve_target(const fs::path& target);

// Both throw InputError if the write is bound to fail, and change nothing.
void check_file_target(const fs::path& target);
void check_folder_target(const fs::path& target);

void write_file_atomically(const fs::path& target, const WriteFunction& write);

// Replaces the folder with all that it holds, unless `check` throws. That is called just before.
void write_folder_atomically(const fs::path& target, const WriteFunction& write,
                             const std::function<void()>& check);

}  // namespace burnish
