#pragma once

#include <cstdint>
#include <string>

#include "burnish/base/file.h"

namespace burnish::ort {

// The first visible GPU, through NVIDIA's driver.
class CudaDevice {
 public:
  // Throws RuntimeFailure with the reason if there is no driver, or no device.
  CudaDevice();

  const std::string& name() const { return name_; }
  // By all processes together.
  uint64_t used_bytes() const;

 private:
  template <typename... Args>
  void call(const char* function, Args... args) const;

  void* driver_ = nullptr;
  int device_ = 0;
  std::string name_;
};

// Loads the libraries of NVIDIA's wheels that lie beside ONNX Runtime's, where its providers would
// not find them. `library` is ONNX Runtime's own.
void load_nvidia_wheels(const fs::path& library);

// That of the TensorRT which this library's provider has loaded, such as "101401"; else "unknown".
std::string tensorrt_version(const fs::path& library);

}  // namespace burnish::ort
