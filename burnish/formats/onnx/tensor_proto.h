#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "burnish/formats/onnx/external.h"
#include "burnish/formats/wire.h"
#include "burnish/ir/tensor.h"

namespace burnish::onnx {

struct DecodedTensor {
  std::string name;
  Tensor tensor;
  std::string notes;  // its other fields: the doc string and metadata
};

// The tensor points into `message`, which `owner` keeps alive, unless its encoding needs a copy.
DecodedTensor decode_tensor(std::string_view message, const std::shared_ptr<const void>& owner,
                            DataFiles& data_files);

// The type, the shape, and either the borrowed bytes or where they lie.
wire::Writer encode_tensor(const Tensor& tensor, const std::optional<ExternalData>& external);

}  // namespace burnish::onnx
