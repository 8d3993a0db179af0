#include "burnish/ir/value_info.h"

#include <algorithm>

#include "burnish/base/format.h"

namespace burnish {

std::vector<Dim> fixed_dims(const Shape& shape) {
  std::vector<Dim> dims;
  for (int64_t size : shape) dims.push_back({size, ""});
  return dims;
}

std::optional<Shape> fixed_shape(const ValueInfo& info) {
  if (!info.shape) return std::nullopt;
  Shape shape;
  for (const Dim& dim : *info.shape) {
    if (!dim.is_fixed()) return std::nullopt;
    shape.push_back(dim.size);
  }
  return shape;
}

bool accepts(const ValueInfo& info, const Shape& shape) {
  return !info.shape || std::ranges::equal(*info.shape, shape, [](const Dim& dim, int64_t size) {
    return !dim.is_fixed() || dim.size == size;
  });
}

std::string describe(const ValueInfo& info) {
  if (!info.opaque_type.empty()) return "sequence, map or optional";
  if (!info.shape) return to_string(info.dtype);
  std::vector<std::string> dims;
  for (const Dim& dim : *info.shape) {
    if (dim.is_fixed()) {
      dims.push_back(std::to_string(dim.size));
    } else {
      dims.push_back(dim.name.empty() ? "?" : dim.name);
    }
  }
  return strf("{}[{}]", to_string(info.dtype), join(dims, ","));
}

std::vector<std::string> names_of(const std::vector<ValueInfo>& infos) {
  std::vector<std::string> names;
  names.reserve(infos.size());
  for (const ValueInfo& info : infos) names.push_back(info.name);
  return names;
}

}  // namespace burnish
