#pragma once

#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/samples.h"

namespace burnish {

// Samples kept in a temporary file, so that memory does not grow with their bytes.
class Spool final : public Samples {
 public:
  Spool() : file_(File::temporary()) {}

  void append(const TensorMap& sample);
  // Appends each position along the arrays' first axis.
  void append_batch(const TensorMap& arrays);

  size_t size() const override { return samples_.size(); }
  TensorMap get(size_t index) const override;
  std::map<std::string, Shape> shapes(size_t index) const override;

 private:
  struct Entry {
    std::string name;
    DType dtype;
    Shape shape;
    uint64_t offset;
  };

  File file_;
  uint64_t end_ = 0;
  std::vector<std::vector<Entry>> samples_;
};

}  // namespace burnish
