#pragma once

#include <string>
#include <vector>

#include "burnish/api/host.h"

namespace burnish {

// The `burnish` command, given the arguments after its name. Returns the exit status. It uses the
// host's download, import_model, read_samples, convert_onnx and libraries, and provides the other
// services itself.
int run_cli(const std::vector<std::string>& args, Host host = {});

}  // namespace burnish
