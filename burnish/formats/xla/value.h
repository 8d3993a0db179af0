#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/formats/xla/builder.h"

// StableHLO spells out every broadcast and transpose. Here they only change a view of an ONNX
// tensor, and each operation asks for the layout that it needs. So they cancel by themselves, and
// activations stay channels-first from one convolution to the next.

namespace burnish::xla {

// An integer that is fixed, or in an i64[1] tensor, or not known yet.
struct Size {
  std::optional<int64_t> fixed;
  std::string name;

  Size() = default;
  Size(int64_t value) : fixed(value) {}
  static Size in(std::string tensor);

  bool is(int64_t value) const { return fixed == value; }
  bool surely_equals(const Size& other) const;
};
using Sizes = std::vector<Size>;

// For each axis of a tensor, the axis of the value that it holds, or kSpare for one of size 1.
using Order = Ints;
inline constexpr int64_t kSpare = -1;

// An axis as an index.
inline size_t at(int64_t axis) { return static_cast<size_t>(axis); }

struct Value {
  std::string name;
  DType dtype = DType::undefined;
  Sizes sizes;
  // The value repeats along its axes that are not here; those have known sizes. None here is of
  // size 1.
  Order order;
  Sizes elements;  // of a short list of integers, where they are known one by one

  Value() = default;
  Value(std::string name, DType dtype, Sizes sizes, Order order);
  // In the plain order.
  Value(std::string name, DType dtype, const Sizes& sizes);

  int64_t rank() const { return std::ssize(sizes); }
  const Size& size(int64_t axis) const { return sizes.at(static_cast<size_t>(axis)); }
  // The tensor's axis that holds this one, or kSpare.
  int64_t place(int64_t axis) const;
};
using Values = std::vector<Value>;

Order plain_order(int64_t rank);
Sizes sizes_of(const Shape& shape);

// Views, which cost nothing.
Value permuted(const Value& value, const Ints& permutation);
// Axis i becomes axes[i].
Value broadcast(const Value& value, Sizes sizes, const Ints& axes);

// Its own order, if that holds these axes and all that are not of size 1. Else the plain one.
Order order_with(const Value& value, const Ints& axes = {});
// The tensor in that order, with size 1 where the value repeats.
std::string arranged(Builder& builder, const Value& value, const Order& order);
// The same for an operand that ONNX broadcasts, which may lack leading axes.
std::string arranged_to_broadcast(Builder& builder, const Value& value, const Order& order);
// The tensor in that order, with its repeats written out.
std::string filled(Builder& builder, const Value& value, const Order& order);
std::string filled(Builder& builder, const Value& value);

Value reshaped(Builder& builder, const Value& value, const Sizes& sizes);
Value converted(Builder& builder, const Value& value, DType dtype);

}  // namespace burnish::xla
