#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

#include "burnish/backends/library.h"

namespace burnish::ort {

// The loaded library, with its environment.
class Api {
 public:
  explicit Api(const fs::path& library);

  const OrtApi* operator->() const { return api_; }
  const std::string& version() const { return version_; }
  const fs::path& path() const { return library_.path(); }
  OrtEnv* environment() const { return environment_; }
  const OrtMemoryInfo* host_memory() const { return host_memory_.get(); }

  // Throws RuntimeFailure for an error.
  void check(OrtStatus* status) const;

  // Calls a function whose last parameter receives its result.
  template <typename T, typename Function, typename... Args>
  T get(Function function, Args... args) const {
    T result{};
    check(function(args..., &result));
    return result;
  }

 private:
  SharedLibrary library_;
  const OrtApi* api_ = nullptr;
  std::string version_;
  OrtEnv* environment_ = nullptr;  // shared by the process, and never released
  Owned<OrtMemoryInfo> host_memory_{nullptr, nullptr};
};

}  // namespace burnish::ort
