#include "burnish/formats/arrays/stored.h"

#include <algorithm>
#include <cstring>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr uint64_t kTransposeBlock = uint64_t{32} << 20;
constexpr uint64_t kShortestRead = 4096;

// Serves reads at rising offsets, with one system call for those that lie close together.
class Window {
 public:
  explicit Window(FileRange range) : range_(std::move(range)) {}

  const char* at(uint64_t offset, uint64_t size) {
    if (offset < start_ || offset + size > start_ + bytes_.size()) {
      start_ = offset;
      bytes_.resize(std::min(std::max(size, kShortestRead), range_.size - offset));
      range_.file->read_at(range_.offset + offset, bytes_.data(), bytes_.size());
    }
    return bytes_.data() + (offset - start_);
  }

 private:
  FileRange range_;
  uint64_t start_ = 0;
  std::string bytes_;
};

// Where in its row an element belongs, given its place in column-major order.
uint64_t row_major_place(uint64_t place, const Shape& shape) {
  uint64_t result = 0;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    const auto size = static_cast<uint64_t>(shape[axis]);
    result = result * size + place % size;
    place /= size;
  }
  return result;
}

// A block of rows at a time: each column holds one element of all of them, side by side.
FileRange transposed(const FileRange& source, const ArrayLayout& layout) {
  const auto width = static_cast<uint64_t>(bit_width(layout.dtype) / 8);
  const auto rows = static_cast<uint64_t>(layout.shape[0]);
  const uint64_t row_size = source.size / rows;
  const uint64_t block_rows = std::max<uint64_t>(1, kTransposeBlock / row_size);
  auto file = std::make_shared<File>(File::temporary());
  Window window(source);
  std::string block;
  for (uint64_t first = 0; first < rows; first += block_rows) {
    const uint64_t count = std::min(block_rows, rows - first);
    block.resize(count * row_size);
    for (uint64_t column = 0; column < row_size / width; ++column) {
      const char* from = window.at((column * rows + first) * width, count * width);
      char* to = block.data() + row_major_place(column, layout.shape) * width;
      for (uint64_t i = 0; i < count; ++i) std::memcpy(to + i * row_size, from + i * width, width);
    }
    file->append(block);
  }
  return {std::move(file), 0, source.size};
}

void swap_bytes(Tensor& tensor) {
  const bool is_complex = tensor.dtype() == DType::c64 || tensor.dtype() == DType::c128;
  const auto width = static_cast<size_t>(bit_width(tensor.dtype()) / (is_complex ? 16 : 8));
  auto* bytes = static_cast<char*>(tensor.mutable_data());
  for (size_t at = 0; at < tensor.bytes().size(); at += width) {
    std::reverse(bytes + at, bytes + at + width);
  }
}

}  // namespace

std::string FileRange::head(uint64_t count) const {
  std::string bytes(std::min(count, size), '\0');
  file->read_at(offset, bytes.data(), bytes.size());
  return bytes;
}

std::string array_subject(const fs::path& path, const std::string& name) {
  return path.string() + (name.empty() ? ": the array" : strf(": the array '{}'", name));
}

void refuse_damaged(const File& file, const std::string& fault) {
  throw InputError(strf("{} is truncated or damaged: {}.\nCopy or download that file again.",
                        file.path().string(), fault));
}

void require_elements(const ArrayLayout& layout, uint64_t size, const std::string& subject) {
  const std::string type = to_string(layout.dtype) + to_string(layout.shape);
  // Empty axes are left out, so that the size of a row is known to fit too.
  int64_t bits = 2 * int64_t{bit_width(layout.dtype)};
  for (int64_t axis : layout.shape) {
    if (axis < 0 || __builtin_mul_overflow(bits, std::max<int64_t>(axis, 1), &bits)) {
      throw InputError(strf("{} has the impossible type {}.\nSave it again.", subject, type));
    }
  }
  const uint64_t needed = layout.header_size + byte_count(layout.dtype, layout.shape);
  if (size < needed) {
    throw InputError(
        strf("{} is truncated: {} needs {} bytes, but there are only {}.\nCopy or download that "
             "file again.",
             subject, type, needed, size));
  }
}

StoredArray::StoredArray(ArrayLayout layout, FileRange bytes)
    : layout_(std::move(layout)),
      elements_{std::move(bytes.file), bytes.offset + layout_.header_size,
                byte_count(layout_.dtype, layout_.shape)} {
  if (layout_.column_major && layout_.shape.size() > 1 && elements_.size > 0) {
    elements_ = transposed(elements_, layout_);
  }
}

Tensor StoredArray::read(Shape shape, size_t index) const {
  Tensor tensor = Tensor::uninitialized(layout_.dtype, std::move(shape));
  const size_t size = tensor.bytes().size();
  elements_.file->read_at(elements_.offset + index * size, tensor.mutable_data(), size);
  if (layout_.big_endian) swap_bytes(tensor);
  return tensor;
}

}  // namespace burnish
