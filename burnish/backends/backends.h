#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/runtime/runtime.h"

namespace burnish {

// Shared libraries to use, by the runtime's name. One that is not listed is looked for in the
// Python environment that holds Burnish, then in the active one, then on the system.
using Libraries = std::map<std::string, std::filesystem::path>;

// The built-in runtimes on the processor. The first is the reference and the baseline.
std::vector<std::string> runtime_names();
std::vector<std::string> gpu_runtime_names();
// Those of both devices.
std::vector<std::string> all_runtime_names();
// The key of its library: the GPU providers are in ONNX Runtime's.
std::string library_of(const std::string& runtime);

// A runtime in this process. Its library is loaded on first use.
std::shared_ptr<Runtime> make_runtime(const std::string& name, const Libraries& libraries = {});

}  // namespace burnish
