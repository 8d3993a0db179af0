#pragma once

#include <set>
#include <span>

#include "cli/commands.h"

namespace burnish::cli {

// Sets the command's options from a TOML file, but for those in `given`, to which it adds them.
// Throws InputError for a key that none of the commands has.
void apply_config(const fs::path& file, std::span<const Command> commands, const Command& command,
                  std::set<const Option*>& given);

}  // namespace burnish::cli
