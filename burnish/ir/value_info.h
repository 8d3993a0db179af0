#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/tensor.h"

namespace burnish {

// One axis: a fixed size, or a dynamic one that may have a name.
struct Dim {
  int64_t size = -1;
  std::string name;

  bool is_fixed() const { return size >= 0; }
  bool operator==(const Dim&) const = default;
};

// The declared or inferred type of a value.
struct ValueInfo {
  std::string name;
  DType dtype = DType::undefined;
  std::optional<std::vector<Dim>> shape;  // absent when even the rank is unknown
  std::string opaque_type;                // the ONNX TypeProto of a sequence, map or optional
  std::string opaque;                     // other ONNX fields, kept for writing

  bool operator==(const ValueInfo&) const = default;
};

std::vector<Dim> fixed_dims(const Shape& shape);
// The shape, if every axis is fixed.
std::optional<Shape> fixed_shape(const ValueInfo& info);
// Whether the shape has the declared rank and every fixed size.
bool accepts(const ValueInfo& info, const Shape& shape);
// "f32[batch,3,?]"; just "f32" when the rank is unknown.
std::string describe(const ValueInfo& info);
std::vector<std::string> names_of(const std::vector<ValueInfo>& infos);

}  // namespace burnish
