#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"
#include "burnish/runtime/runtime.h"

// The options of ONNX Runtime's GPU providers, by the names in their documentation.

namespace burnish::ort {

using ProviderOptions = std::map<std::string, std::string>;

// A session's entry. It turns off a rewrite that would make the int8 graph's float biases int32,
// which TensorRT's parser refuses.
inline constexpr std::pair kTensorRtEntry = {"optimization.disable_specified_optimizers",
                                             "WeightBiasQuantization"};
// Only this variable keeps TensorRT from multiplying float32 with a 10-bit fraction.
inline constexpr std::pair kNoTf32 = {"NVIDIA_TF32_OVERRIDE", "0"};

// What TensorRT's profiles can call an input. They end a name at a colon or a comma.
std::string profile_name(const std::string& input);

ProviderOptions cuda_options();
ProviderOptions tensorrt_shape_options(const Settings& settings);
ProviderOptions tensorrt_options(const Model& model, const Settings& settings,
                                 const fs::path& engine_folder);

// The file that TensorRT is given: the model with profile_name() for each input, in the folder for
// its engine under `cache`. The provider keys an engine by the file's name and not by the weights,
// so the name is always the same, and the folder is a hash of the model, the settings and
// `platform`. The 16 last used are kept.
fs::path tensorrt_model(const fs::path& cache, Model model, const Settings& settings,
                        const std::string& platform);

// Zeros of the least and of the greatest shapes. An engine without a profile covers what it has
// seen.
std::vector<TensorMap> extreme_calls(const Model& model, const Settings& settings);

// "burnish/tensorrt" in the user's cache folder.
fs::path engine_cache();

}  // namespace burnish::ort
