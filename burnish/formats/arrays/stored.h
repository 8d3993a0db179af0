#pragma once

#include <functional>
#include <memory>
#include <string>

#include "burnish/base/file.h"
#include "burnish/ir/tensor.h"

namespace burnish {

// Bytes of an open file.
struct FileRange {
  std::shared_ptr<const File> file;
  uint64_t offset = 0;
  uint64_t size = 0;

  // Fewer if the range is shorter.
  std::string head(uint64_t count) const;
};

struct ArrayLayout {
  DType dtype = DType::undefined;
  Shape shape;
  bool big_endian = false;
  bool column_major = false;
  uint64_t header_size = 0;  // the elements follow it
};

// An array that a file lists. Nothing of it is read or judged until one of these is called.
struct ListedArray {
  std::string name;
  std::function<ArrayLayout()> layout;
  std::function<FileRange()> unpack;
};

// The start of an error: "x.npz: the array 'a'".
std::string array_subject(const fs::path& path, const std::string& name);

// Throws InputError. `fault` is a clause.
[[noreturn]] void refuse_damaged(const File& file, const std::string& fault);

// Throws InputError unless `size` bytes hold the header and all elements.
void require_elements(const ArrayLayout& layout, uint64_t size, const std::string& subject);

// An array on disk, read with positioned reads so that resident memory does not grow.
class StoredArray {
 public:
  // A column-major array is transposed once, into a temporary file.
  StoredArray(ArrayLayout layout, FileRange bytes);

  const Shape& shape() const { return layout_.shape; }
  Shape row_shape() const { return {layout_.shape.begin() + 1, layout_.shape.end()}; }
  Tensor row(size_t index) const { return read(row_shape(), index); }
  Tensor whole() const { return read(layout_.shape, 0); }

 private:
  Tensor read(Shape shape, size_t index) const;

  ArrayLayout layout_;
  FileRange elements_;
};

}  // namespace burnish
