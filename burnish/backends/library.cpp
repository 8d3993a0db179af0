#include "burnish/backends/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/process.h"

namespace burnish {
namespace {

fs::path entry_starting_with(const fs::path& folder, const std::string& prefix) {
  fs::path found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(prefix)) found = std::max(found, entry.path());
  }
  return found;
}

fs::path search(const LibraryName& name) {
  // In a wheel, our library lies in site-packages/burnish/lib.
  std::vector<fs::path> site_packages = {library_folder().parent_path().parent_path()};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* prefix = std::getenv(variable)) {
      const fs::path python = entry_starting_with(fs::path(prefix) / "lib", "python3");
      if (!python.empty()) site_packages.push_back(python / "site-packages");
    }
  }
  for (const fs::path& folder : site_packages) {
    fs::path found = entry_starting_with(folder / name.wheel_folder, name.file);
    if (!found.empty()) return found;
  }
  return name.file;
}

}  // namespace

SharedLibrary::SharedLibrary(const LibraryName& name, const fs::path& given)
    : path_(given.empty() ? search(name) : fs::absolute(given)) {
  if (!given.empty() && fs::is_directory(path_)) {
    const fs::path inside = entry_starting_with(path_, name.file);
    path_ = inside.empty() ? path_ / name.file : inside;
  }
  handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle_) {
    throw RuntimeFailure(
        strf("{0} cannot be loaded: {1}.\nRun `pip install {0}`, or name its library with "
             "--library {0}=PATH.",
             name.runtime, dlerror()));
  }
}

void* SharedLibrary::address(const char* name) const {
  void* found = dlsym(handle_, name);
  if (!found) {
    throw RuntimeFailure(strf("{} has no function {}.\nInstall a newer version of that runtime.",
                              path_.string(), name));
  }
  return found;
}

}  // namespace burnish
