#pragma once

#include <memory>

#include "burnish/formats/onnx/external.h"
#include "burnish/ir/graph.h"

namespace burnish::onnx {

// Errors do not name the file. Initializers and attributes have no `opaque` of their own, so the
// doc string and metadata of one go to that of its graph or node, as an entry with no value.
// Tensors point into `bytes`, which `owner` keeps alive.
Model decode_model(std::string_view bytes, const std::shared_ptr<const void>& owner,
                   DataFiles& data_files);

}  // namespace burnish::onnx
