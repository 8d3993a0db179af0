#include "burnish/backends/onnxruntime/cuda.h"

#include <dlfcn.h>

#include <array>
#include <vector>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::ort {
namespace {

// Each comes after those that it needs.
constexpr std::array kNeeded = {"libcudart.so.",         "libnvJitLink.so.",   "libnvrtc.so.",
                                "libcublasLt.so.",       "libcublas.so.",      "libcurand.so.",
                                "libcufft.so.",          "libcudnn.so.",       "libnvinfer.so.",
                                "libnvinfer_plugin.so.", "libnvonnxparser.so."};

}  // namespace

template <typename... Args>
void CudaDevice::call(const char* function, Args... args) const {
  const auto entry = reinterpret_cast<int (*)(Args...)>(dlsym(driver_, function));
  const int status = entry ? entry(args...) : -1;
  if (status == 0) return;
  const char* text = nullptr;
  using Explain = int (*)(int, const char**);
  if (const auto explain = reinterpret_cast<Explain>(dlsym(driver_, "cuGetErrorString")))
    explain(status, &text);
  throw RuntimeFailure(
      strf("no GPU is usable: NVIDIA's driver answers {} with '{}'.\nCheck `nvidia-smi` and "
           "CUDA_VISIBLE_DEVICES.",
           function, text ? text : strf("error {}", status)));
}

CudaDevice::CudaDevice() : driver_(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) {
  if (!driver_) {
    throw RuntimeFailure(
        "no GPU is usable: NVIDIA's driver (libcuda.so.1) is not installed.\nInstall it, or in a "
        "container pass the GPU through.");
  }
  call("cuInit", 0U);
  call("cuDeviceGet", &device_, 0);
  std::array<char, 256> name{};
  call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device_);
  name_ = name.data();
}

// ONNX Runtime works in the primary context too, so it stays retained.
uint64_t CudaDevice::used_bytes() const {
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, device_);
  call("cuCtxPushCurrent_v2", context);
  size_t free = 0;
  size_t total = 0;
  call("cuMemGetInfo_v2", &free, &total);
  call("cuCtxPopCurrent_v2", &context);
  return total - free;
}

void load_nvidia_wheels(const fs::path& library) {
  const fs::path site_packages = library.parent_path().parent_path().parent_path();
  std::vector<fs::path> folders = {site_packages / "tensorrt_libs"};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(site_packages / "nvidia", ignored)) {
    folders.push_back(entry.path() / "lib");
  }
  for (const char* prefix : kNeeded) {
    for (const fs::path& folder : folders) {
      for (const auto& entry : fs::directory_iterator(folder, ignored)) {
        // If one does not load, the provider that needs it says so.
        if (entry.path().filename().string().starts_with(prefix))
          dlopen(entry.path().c_str(), RTLD_LAZY | RTLD_LOCAL);
      }
    }
  }
}

std::string tensorrt_version(const fs::path& library) {
  const fs::path file = library.parent_path() / "libonnxruntime_providers_tensorrt.so";
  void* provider = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!provider) return "unknown";
  // A lookup goes on into the libraries that the provider needs.
  const auto version = reinterpret_cast<int32_t (*)()>(dlsym(provider, "getInferLibVersion"));
  std::string text = version ? std::to_string(version()) : "unknown";
  dlclose(provider);
  return text;
}

}  // namespace burnish::ort
