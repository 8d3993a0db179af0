#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/tensor.h"

namespace burnish::onnx {

// Where the bytes of a tensor lie.
struct ExternalData {
  std::string location;  // relative to the model's folder
  uint64_t offset = 0;
};

// The data files of one model, each mapped once. None may lie outside the model's folder, or,
// if the model is a link, outside both that folder and the one that the link leads to. A model
// without a path has none.
class DataFiles {
 public:
  explicit DataFiles(fs::path model) : model_(std::move(model)) {}

  Tensor view(const std::string& name, DType dtype, Shape shape, const ExternalData& data);
  // In order of first use.
  const std::vector<fs::path>& paths() const { return paths_; }

 private:
  std::shared_ptr<const MappedFile> map(const std::string& name, const std::string& location);

  fs::path model_;
  std::map<fs::path, std::shared_ptr<const MappedFile>> mapped_;
  std::vector<fs::path> paths_;
};

// Appends at the next page boundary, where a runtime can map the bytes. Returns their offset.
uint64_t append_aligned(File& file, std::string_view bytes);

}  // namespace burnish::onnx
