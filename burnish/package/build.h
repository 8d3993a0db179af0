#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "burnish/formats/onnx/onnx.h"
#include "burnish/package/folder.h"
#include "burnish/search/result.h"

namespace burnish {

struct BuildOptions {
  std::map<std::string, fs::path> side_files;
  CallConvention call;
  // The runtime of a name, which runs the probes.
  std::function<std::shared_ptr<Runtime>(const std::string& name)> runtime;
  // Weights that were external stay external above this many bytes.
  uint64_t inline_limit = OnnxWriteOptions{}.inline_limit;
};

// A session of a variant whose files are in the folder.
std::unique_ptr<Session> open_stored(Runtime& runtime, const fs::path& folder,
                                     const Variant& variant, bool generates);

// Writes Result::shipped as a package in a new folder, whose path is absolute.
PackageFolder build_package(Result result, const fs::path& folder, const BuildOptions& options);

}  // namespace burnish
