#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "burnish/ir/tensor.h"

// Pieces of MLIR text. Damage is an InputError without a position.

namespace burnish::xla {

using Ints = std::vector<int64_t>;

inline constexpr size_t kMostAxes = 32;

struct Type {
  DType dtype = DType::undefined;  // also for what is no tensor of plain numbers
  Shape shape;                     // -1 for a dynamic size
  std::string_view element;        // as it was written: "i4"
};

std::string_view trimmed(std::string_view text);
// The position after the string or the brackets that start at `at`.
size_t after_group(std::string_view text, size_t at);
// The first position from `at` on, outside strings and brackets, that has one of these characters
// or closes a bracket. The text's size if there is none.
size_t find_outside(std::string_view text, size_t at, std::string_view characters);
// Cut at the commas outside strings and brackets.
std::vector<std::string_view> split_list(std::string_view text);
// What is inside the first brackets or quotes.
std::string_view inside(std::string_view text);

// "tensor<?x3xf32>"
Type parse_type(std::string_view text);
// "dense<[1, 2]>" with that type. A value that fills the tensor comes back as a scalar.
Tensor parse_dense(std::string_view text, const Type& type);
// "3 : i64", "[[0, 1], [2, 3]]", "array<i1: true>" or "dense<1> : tensor<2xi64>", flattened.
Ints parse_ints(std::string_view text);

}  // namespace burnish::xla
