#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "burnish/formats/arrays/stored.h"

namespace burnish {

// This much of a .npy holds the header of any array of numbers.
inline constexpr uint64_t kNpyHeadSize = 16384;

// `size` is that of the whole .npy. The path and the name are for errors.
ArrayLayout parse_npy_header(std::string_view head, uint64_t size, const fs::path& path,
                             const std::string& name);

// Nothing for a type that NumPy lacks.
std::optional<std::string> npy_header(DType dtype, const Shape& shape);

}  // namespace burnish
