#pragma once

#include <string>

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"

namespace burnish {

// Writes the text form as an ONNX file.
fs::path write_model(ScratchFolder& scratch, const std::string& text);

Tensor normal_tensor(const Shape& shape, uint64_t seed, double scale = 1);

// |got - want| / |want|
double relative_error(const Tensor& got, const Tensor& want);

}  // namespace burnish
