#pragma once

#include <string>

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

}  // namespace burnish
