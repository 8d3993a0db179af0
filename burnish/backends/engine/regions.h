#pragma once

#include "burnish/base/file.h"
#include "burnish/engine/partition.h"
#include "burnish/runtime/runtime.h"

namespace burnish::engine {

// A model that ONNX Runtime can load by its path, with no need for a disk.
class ModelInMemory {
 public:
  explicit ModelInMemory(const Model& model);

  const fs::path& path() const { return path_; }

 private:
  File file_;
  fs::path path_;
};

// `reference` gives the types of the values that the engine does not make. Throws Unsupported if it
// takes nothing.
Partition partition_with(const Model& model, Runtime& reference);

// The rest of a partition that has one, in which each Region node's first input is the constant
// that `describe` gives for its region.
Model around_regions(const Partition& partition,
                     const std::function<Tensor(size_t region)>& describe);

}  // namespace burnish::engine
