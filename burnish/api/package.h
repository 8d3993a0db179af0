#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/package/folder.h"
#include "burnish/runtime/runtime.h"
#include "burnish/search/result.h"

namespace burnish {

// A variant of the manifest, on this machine. Its thread count is the one that it runs with here.
struct LoadedVariant : Variant {
  fs::path model;       // absolute
  uint64_t bytes = 0;   // of the model and its external data
  std::string skipped;  // why run() does not use it; empty if it does
};

struct Package::State {
  std::optional<ScratchFolder> scratch;  // holds the folder of a package that was not loaded
  PackageFolder folder;

  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  // In order of preference. The last is lossless and takes every shape.
  std::vector<LoadedVariant> variants;
  SideFiles side_files;  // absolute
  std::string report;    // JSON

  // A variant's session is prepared by its first call.
  struct Slot {
    std::shared_ptr<Runtime> runtime;
    std::mutex mutex;
    std::unique_ptr<Session> session;
  };
  std::vector<std::unique_ptr<Slot>> slots;  // one for each variant
};

// Writes Result::shipped as a complete package in a scratch folder, so the candidates' files may go
// afterwards. It runs each shipped variant once in a worker, for its probe.
Package make_package(const Result& result, const SideFiles& side_files, const Host& host);

}  // namespace burnish
