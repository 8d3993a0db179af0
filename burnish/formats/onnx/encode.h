#pragma once

#include <functional>

#include "burnish/formats/onnx/external.h"
#include "burnish/formats/wire.h"
#include "burnish/ir/graph.h"

namespace burnish::onnx {

// Stores the bytes of a tensor, and says where.
using Store = std::function<ExternalData(std::string_view bytes)>;

// The result borrows the model's bytes. A store, if given, takes the large initializers, and
// tensor attributes too if protobuf could not hold them.
wire::Writer encode_model(const Model& model, const Store& store);

// Whether protobuf can hold the model with all of its weights inline.
bool fits_inline(const Model& model);

}  // namespace burnish::onnx
