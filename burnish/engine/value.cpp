#include "burnish/engine/value.h"

namespace burnish::engine {

std::string to_string(const Dims& dims) {
  return burnish::to_string(Shape(dims.begin(), dims.end()));
}

size_t checked_count(const Dims& dims) {
  constexpr int64_t kMostElements = int64_t{1} << 40;
  int64_t product = 1;
  for (const int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) ||
        product > kMostElements) {
      fail("no tensor can have the shape {}.", to_string(dims));
    }
  }
  return dims.count();
}

size_t checked_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("there is no axis {} among {}.", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

size_t element_bytes(DType dtype) {
  switch (dtype) {
    case DType::i64:
      return 8;
    case DType::f32:
    case DType::i32:
      return 4;
    case DType::i8:
    case DType::u8:
    case DType::boolean:
      return 1;
    default:
      return 0;
  }
}

Buffer* Buffers::make(size_t bytes) {
  if (unused_.empty()) {
    unused_.reserve(all_.size() + 1);
    unused_.push_back(&all_.emplace_back());
  }
  Buffer* buffer = unused_.back();
  unused_.pop_back();
  *buffer = {.home = this, .block = {.bytes = bytes}};
  return buffer;
}

Value Buffers::without_memory(DType dtype, const Dims& dims) {
  return {dtype, dims, make(checked_count(dims) * element_bytes(dtype))};
}

void Buffers::give_memory(Buffer& buffer) {
  buffer.block = arena_.take(buffer.block.bytes);
  buffer.is_owned = true;
}

Value Buffers::scratch(size_t bytes) {
  Value value(DType::u8, {static_cast<int64_t>(bytes)}, make(bytes));
  give_memory(*value.buffer());
  return value;
}

void Buffers::recycle(Buffer& buffer) {
  if (buffer.is_owned) arena_.give_back(buffer.block);
  unused_.push_back(&buffer);
}

Value Value::reshaped(const Dims& dims) const {
  if (checked_count(dims) != count())
    fail("a tensor of the shape {} cannot take the shape {}.", to_string(dims_), to_string(dims));
  return {dtype_, dims, buffer_};
}

Value Value::with_rank(size_t least) const {
  Dims dims;
  while (dims.size() + rank() < least) dims.push_back(1);
  dims.append(dims_);
  return {dtype_, dims, buffer_};
}

}  // namespace burnish::engine
