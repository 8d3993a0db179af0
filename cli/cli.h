#pragma once

#include <string>
#include <vector>

#include "burnish/api/host.h"

namespace burnish {

// The `burnish` command, given the arguments after its name. Returns the exit status. It provides
// the host's progress, warn and stop_requested itself.
int run_cli(const std::vector<std::string>& args, Host host = {});

}  // namespace burnish
