#pragma once

#include <map>
#include <string>

#include "burnish/base/file.h"
#include "burnish/runtime/runtime.h"

// The options of ONNX Runtime's GPU providers, by the names in their documentation.

namespace burnish::ort {

using ProviderOptions = std::map<std::string, std::string>;

ProviderOptions cuda_options();
ProviderOptions tensorrt_shape_options(const Settings& settings);
ProviderOptions tensorrt_options(const fs::path& model, const Settings& settings,
                                 const fs::path& engine_folder);

// The folder under `cache` for a model's engine. The provider's own key leaves out the weights, so
// this one is a hash of the files, the settings and `platform`. The 16 last used are kept.
fs::path engine_folder(const fs::path& cache, const fs::path& model, const Settings& settings,
                       const std::string& platform);

// "burnish/tensorrt" in the user's cache folder.
fs::path engine_cache();

}  // namespace burnish::ort
