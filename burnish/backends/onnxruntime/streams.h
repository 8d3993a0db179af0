#pragma once

#include "burnish/backends/onnxruntime/api.h"
#include "burnish/runtime/runtime.h"

namespace burnish::ort {

// Runs as many calls at once as the settings have streams. Further callers wait.
std::unique_ptr<burnish::Session> open_streams(const std::shared_ptr<const Api>& api,
                                               const fs::path& model, const Settings& settings);

}  // namespace burnish::ort
