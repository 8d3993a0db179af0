#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>

#include "burnish/formats/xla/idioms.h"
#include "burnish/formats/xla/module.h"
#include "burnish/formats/xla/sizes.h"

// A translation throws Unsupported with a clause for a form that it lacks, and InputError for a
// malformed one. The importer adds the operation and its place.

namespace burnish::xla {

// One operation that is being translated.
struct Step {
  const Op& op;
  Values operands;
  const Module& module;
  Builder& builder;
  Idioms& idioms;
  // Translates a region with these arguments, and gives what it returns.
  std::function<Values(const Region&, const Values&)> run;

  const Value& in(size_t index) const { return operands.at(index); }
  // Of a result. The type is the one that it is computed in.
  DType dtype(size_t result = 0) const;
  Sizes sizes(size_t result = 0) const { return sizes_of(op.types.at(result).shape); }
  // Those of the first result, with the dynamic ones taken from this operand.
  Sizes sizes_from(size_t operand) const;
  const Region& function(std::string_view name) const;
};

struct Lowering {
  std::string_view name;
  Values (*lower)(Step&);
};

template <Value (*lower)(Step&)>
Values single(Step& step) {
  return {lower(step)};
}

std::span<const Lowering> elementwise_lowerings();
std::span<const Lowering> shape_lowerings();
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> product_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> sorting_lowerings();
std::span<const Lowering> control_lowerings();

// 16-bit floats are computed in float32.
DType computed_type(DType dtype);
// Runtimes have little arithmetic on booleans, and on narrow or unsigned integers.
DType arithmetic_type(DType dtype);

// An elementwise ONNX operator on values of one shape, or scalars.
Value compute(Step& step, const std::string& op, Values operands);
Value scalar(Step& step, double number, DType dtype);

// A part of one axis.
struct Cut {
  int64_t axis;
  Size start;
  Size end;
  Size length;  // may be unknown
  int64_t stride = 1;
};
Value sliced(Builder& builder, const Value& value, const std::vector<Cut>& cuts);
Value concatenated(Builder& builder, const Values& parts, int64_t axis);
Value reversed(Builder& builder, const Value& value, const Ints& axes);
// Each list has an entry for each axis. `gaps` counts the fill between elements.
Value padded(Builder& builder, Value value, const Value& fill, const Sizes& before,
             const Sizes& after, const Ints& gaps);

inline bool all_ones(const Ints& values) {
  return std::ranges::count(values, 1) == std::ssize(values);
}

// Of a comparison: "LT".
std::string_view direction_of(const Op& compare);
// The operation that a region of two arguments applies to them; empty if it does more.
std::string combiner_of(const Region& region);

}  // namespace burnish::xla
