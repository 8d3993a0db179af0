#pragma once

#include <string>

#include <memory>
#include <mutex>
#include "burnish/base/file.h"

namespace burnish {

// Where a runtime's shared library is to be found.
struct LibraryName {
  std::string runtime;
  std::string wheel_folder;  // under site-packages
  std::string file;          // the start of the file's name; a version may follow
};

// A runtime's shared library. It is never unloaded: runtimes leave threads behind.
class SharedLibrary {
 public:
  // `given` is the library or its folder; if it is empty, the usual places are searched.
  // Throws RuntimeFailure with the reason and the next step.
  SharedLibrary(const LibraryName& name, const fs::path& given);

  const fs::path& path() const { return path_; }

  template <typename Function>
  Function* symbol(const char* name) const {
    return reinterpret_cast<Function*>(address(name));
  }

 private:
  void* address(const char* name) const;

  fs::path path_;
  void* handle_ = nullptr;
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// A runtime's interface, whose library is loaded on first use.
template <typename Api>
class LazyApi {
 public:
  explicit LazyApi(fs::path library) : library_(std::move(library)) {}

  std::shared_ptr<const Api> get() {
    const std::scoped_lock lock(mutex_);
    if (!api_) api_ = std::make_shared<Api>(library_);
    return api_;
  }

 private:
  fs::path library_;
  std::mutex mutex_;
  std::shared_ptr<const Api> api_;
};

}  // namespace burnish
