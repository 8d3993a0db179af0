#pragma once

#include "burnish/backends/onnxruntime/session.h"

namespace burnish::ort {

// Runs as many calls at once as the settings have streams. If there are several, further callers
// wait.
std::unique_ptr<burnish::Session> open_session(const std::shared_ptr<const Api>& api,
                                               const fs::path& model, const Settings& settings,
                                               const Customize& customize = {});

}  // namespace burnish::ort
