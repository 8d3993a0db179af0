#pragma once

#include "burnish/formats/xla/value.h"

// Arithmetic on sizes and positions. It is done at once where they are fixed.

namespace burnish::xla {

// Always fixed or named.
Size size_of(Builder& builder, const Value& value, int64_t axis);
// `op` is Add, Sub, Mul, Min or Max.
Size combine(Builder& builder, const std::string& op, const Size& a, const Size& b);
// Of the sizes of these axes.
Size product(Builder& builder, const Value& value, const Ints& axes);

// An i64 tensor of one axis.
std::string tensor_of(Builder& builder, const Sizes& sizes);
// An i64 scalar.
Value value_of(Builder& builder, const Size& size);
// The elements of a short list of integers, in row-major order.
Sizes elements_of(Builder& builder, const Value& value);
// Nothing unless all are fixed.
std::optional<Ints> fixed_values(const Sizes& sizes);

// 0, 1, 2, ... along one axis, in i64.
Value iota(Builder& builder, const Sizes& sizes, int64_t axis);

}  // namespace burnish::xla
