#pragma once

#include <array>
#include <cmath>

#include "burnish/engine/call.h"

namespace burnish::engine {

// In elements, for a row-major tensor.
Dims strides_of(const Dims& dims);
// Likewise, but as the operand of a result of that rank: 0 along the axes where it is broadcast.
Dims broadcast_strides(const Dims& dims, size_t rank);
// It fails if they do not fit.
Dims broadcast(const Dims& a, const Dims& b);

// Goes through the lines of a result that is not empty, and the matching places of its operands.
// Axes that follow on in all of them are joined, so lines are as long as they can be.
class Walk {
 public:
  using Offsets = std::array<int64_t, 3>;

  Walk(const Dims& dims, std::initializer_list<Dims> strides);

  const Dims& dims() const { return dims_; }
  const Dims& strides(size_t operand) const { return strides_[operand]; }
  size_t length() const { return static_cast<size_t>(dims_.from_end(1)); }
  size_t lines() const { return dims_.count() / length(); }
  int64_t step(size_t operand) const { return strides_[operand].from_end(1); }

  // Calls `visit(line, offsets)` for each, on several threads if the result has bytes enough.
  template <typename Visit>
  void each_line(Call& call, size_t bytes, const Visit& visit) const {
    call.spread(lines(), bytes, [&](size_t first, size_t end) {
      Dims place;
      Offsets offsets = start(first, place);
      for (size_t line = first; line < end; ++line, advance(place, offsets)) visit(line, offsets);
    });
  }
  Offsets offsets_of(size_t index) const;

 private:
  Offsets start(size_t line, Dims& place) const;
  void advance(Dims& place, Offsets& offsets) const;

  Dims dims_;
  std::array<Dims, 3> strides_;
};

// A tensor of that shape, whose elements are at these strides from `offset` on, all within `x`.
Value strided_copy(Call& call, const Value& x, int64_t offset, const Dims& dims,
                   const Dims& strides);

// to[c * to_stride + r] = from[r * from_stride + c], for elements of four bytes.
void transpose_block(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
                     size_t to_stride);

// Calls `visit(T())` with an unsigned type as wide as the elements.
template <typename Visit>
auto with_width(DType dtype, const Visit& visit) {
  if (element_bytes(dtype) == 8) return visit(uint64_t());
  if (element_bytes(dtype) == 4) return visit(uint32_t());
  return visit(uint8_t());
}

// Likewise with the elements' own type, for f32, i32 and i64.
template <typename Visit>
auto with_number(DType dtype, const Visit& visit) {
  if (dtype == DType::f32) return visit(float());
  if (dtype == DType::i32) return visit(int32_t());
  return visit(int64_t());
}

// And for every type. A bool is a byte.
template <typename Visit>
auto with_type(DType dtype, const Visit& visit) {
  if (dtype == DType::i8) return visit(int8_t());
  if (element_bytes(dtype) == 1) return visit(uint8_t());
  return with_number(dtype, visit);
}

// For arithmetic that wraps around, as the processor's does.
template <typename T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <typename T>
bool is_nan(T value) {
  return std::is_floating_point_v<T> && std::isnan(value);
}

// Both give NaN if either is NaN.
template <typename T>
T greater_of(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}
template <typename T>
T lesser_of(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

}  // namespace burnish::engine
