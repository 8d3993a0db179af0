#pragma once

#include <string>

#include "burnish/base/atomic.h"

// The names that outputs get when the user gives none.

namespace burnish::cli {

// "models/net.onnx" and "net.burnish/" give "net", the folder "bert-v1.5" its whole name, and
// "hf:owner/name@rev" "name".
std::string stem_of(const std::string& model);

// For a name that was found taken only after the work, whose result went to `instead`.
[[noreturn]] void fail_after_saving(const NameTaken& taken, const fs::path& instead);

}  // namespace burnish::cli
