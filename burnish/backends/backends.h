#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/runtime/proxy.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

inline constexpr const char* kEngine = "burnish";
inline constexpr const char* kOnnxRuntime = "onnxruntime";
inline constexpr const char* kOpenVino = "openvino";
inline constexpr const char* kCuda = "onnxruntime-cuda";
inline constexpr const char* kTensorRt = "onnxruntime-tensorrt";
// It defines the right answer of an ONNX file, is its baseline, and evaluates graphs for the
// passes.
inline constexpr const char* kReferenceRuntime = kOnnxRuntime;

// Shared libraries to use, by RuntimeTraits::library. One that is not listed is looked for in the
// Python environment that holds Burnish, then in the active one, then on the system.
using Libraries = std::map<std::string, std::filesystem::path>;

// The built-in runtimes on the processor, in the order of racing.
std::vector<std::string> runtime_names();
std::vector<std::string> gpu_runtime_names();
// Those of both devices.
std::vector<std::string> all_runtime_names();
// The keys of Libraries.
std::vector<std::string> library_names();

// A name that is not built in, as a newer package may hold, has the defaults and no library.
const RuntimeTraits& traits_of(std::string_view runtime);
// The one that runs its files outside Burnish: itself, if it is a stock runtime.
std::string stock_runtime_of(const std::string& runtime);
// Empty if `libraries` has none for it.
std::filesystem::path library_for(const std::string& runtime, const Libraries& libraries);

// A runtime in this process. Its library is loaded on first use.
std::shared_ptr<Runtime> make_runtime(const std::string& name, const Libraries& libraries = {});
// Likewise with each session in a worker.
std::shared_ptr<Runtime> make_worker(const std::string& name, const Libraries& libraries = {},
                                     std::shared_ptr<const WorkerLimits> limits = nullptr);

}  // namespace burnish
