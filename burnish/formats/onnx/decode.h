#pragma once

#include <memory>

#include "burnish/formats/onnx/external.h"
#include "burnish/ir/graph.h"

namespace burnish::onnx {

// Errors do not name the file. Initializers and attributes have no `opaque` of their own, so the
// doc string and metadata of one go to that of its graph or node, as an entry with no value.
Model decode_model(const std::shared_ptr<const MappedFile>& file, DataFiles& data_files);

}  // namespace burnish::onnx
