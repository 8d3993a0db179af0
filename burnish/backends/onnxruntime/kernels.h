#pragma once

#include "burnish/backends/onnxruntime/session.h"

namespace burnish::ort {

// As Runtime::kernels.
std::vector<Kernel> kernels(const std::shared_ptr<const Api>& api, const fs::path& model,
                            const Settings& settings, const TensorMap& inputs, size_t timed_calls,
                            const Customize& customize = {});

}  // namespace burnish::ort
