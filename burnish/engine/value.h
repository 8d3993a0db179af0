#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/engine/memory.h"
#include "burnish/ir/tensor.h"

namespace burnish::engine {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, Args&&... args) {
  throw RuntimeFailure(strf(pattern, std::forward<Args>(args)...));
}

inline constexpr size_t kMostAxes = 8;

// A shape, or a list with an entry for each of some axes.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  template <typename Iterator>
  Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<int64_t>(*first));
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t operator[](size_t axis) const { return values_[axis]; }
  int64_t& operator[](size_t axis) { return values_[axis]; }
  // Counted from 1 at the last axis. Before the first it is 1, as in broadcasting.
  int64_t from_end(size_t place) const { return place > size_ ? 1 : values_[size_ - place]; }
  bool operator==(const Dims& other) const { return std::ranges::equal(*this, other); }

  void push_back(int64_t value) {
    if (size_ == kMostAxes) fail("a tensor has more than {} axes.", kMostAxes);
    values_[size_++] = value;
  }
  void append(const Dims& more) {
    for (const int64_t value : more) push_back(value);
  }
  Dims part(size_t first, size_t last = kMostAxes) const {
    return {begin() + std::min(first, size_), begin() + std::min(last, size_)};
  }
  Dims with(size_t axis, int64_t value) const {
    Dims changed = *this;
    changed[axis] = value;
    return changed;
  }
  // The product of those axes' sizes, for a shape that was checked.
  size_t count(size_t first = 0, size_t last = kMostAxes) const {
    size_t product = 1;
    for (size_t axis = first; axis < std::min(last, size_); ++axis)
      product *= static_cast<size_t>(values_[axis]);
    return product;
  }

 private:
  std::array<int64_t, kMostAxes> values_{};
  size_t size_ = 0;
};

std::string to_string(const Dims& dims);
// The elements of a shape. It fails for a negative size, or if the sizes other than 0 multiply to
// more than any memory holds.
size_t checked_count(const Dims& dims);
// Counted from the front.
size_t checked_axis(int64_t axis, size_t rank);

// f32, i64, i32, i8, u8 and bool. Zero for a type that the engine does not have.
size_t element_bytes(DType dtype);

class Buffers;
class Value;

struct Buffer {
  Buffers* home = nullptr;
  Arena::Block block;
  bool is_owned = false;  // by the arena; else it is a constant or an input
  int holders = 0;
  int maker = -1;  // while it waits in the stage, the operation that will make it
};

// A call's buffers. One lasts as long as some value holds it.
class Buffers {
 public:
  explicit Buffers(size_t most_bytes) : arena_(most_bytes) {}

  Arena& arena() { return arena_; }
  Value without_memory(DType dtype, const Dims& dims);
  void give_memory(Buffer& buffer);
  // So many bytes, with their memory.
  Value scratch(size_t bytes);
  void recycle(Buffer& buffer);

 private:
  Buffer* make(size_t bytes);

  Arena arena_;
  std::deque<Buffer> all_;
  std::vector<Buffer*> unused_;
};

// A tensor in row-major order, during a call. Copies share their elements.
class Value {
 public:
  Value() = default;
  Value(DType dtype, const Dims& dims, Buffer* buffer)
      : dims_(dims), buffer_(buffer), dtype_(dtype) {
    ++buffer->holders;
  }
  Value(const Value& other) : dims_(other.dims_), buffer_(other.buffer_), dtype_(other.dtype_) {
    if (buffer_) ++buffer_->holders;
  }
  Value(Value&& other) noexcept
      : dims_(other.dims_), buffer_(std::exchange(other.buffer_, nullptr)), dtype_(other.dtype_) {}
  Value& operator=(Value other) noexcept {
    dims_ = other.dims_;
    dtype_ = other.dtype_;
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Value() {
    if (buffer_ && --buffer_->holders == 0) buffer_->home->recycle(*buffer_);
  }

  // False for an input that was omitted.
  explicit operator bool() const { return buffer_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  size_t rank() const { return dims_.size(); }
  size_t count() const { return dims_.count(); }
  size_t bytes() const { return buffer_->block.bytes; }
  // The size of its last axis.
  size_t width() const { return static_cast<size_t>(dims_.from_end(1)); }
  // The product of the others.
  size_t rows() const { return dims_.empty() ? 1 : dims_.count(0, rank() - 1); }
  Buffer* buffer() const { return buffer_; }
  bool is_pending() const { return buffer_->maker >= 0; }

  // It fails unless the count stays.
  Value reshaped(const Dims& dims) const;
  // With axes of size 1 in front, if it has fewer than that.
  Value with_rank(size_t least) const;

 private:
  Dims dims_;
  Buffer* buffer_ = nullptr;
  DType dtype_ = DType::undefined;
};

}  // namespace burnish::engine
