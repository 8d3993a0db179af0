#pragma once

#include <cstdint>
#include <string_view>

#include "burnish/base/file.h"

// Telling a full disk from other failures, also where a library did the writing.

namespace burnish {

// Whether it quotes the system's words for a full disk, a full quota or the limit on a file's size.
bool mentions_full_disk(std::string_view message);

// As an error of Burnish's: the cause, and the next step.
std::string refusal_text(const fs::filesystem_error& error);

// Throws DiskFull unless the temporary folder could take a file of that size.
void require_scratch_room(uint64_t bytes);

}  // namespace burnish
