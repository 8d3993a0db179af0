#pragma once

#include <string_view>

#include "burnish/formats/wire.h"
#include "burnish/ir/value_info.h"

namespace burnish::onnx {

// A tensor type that says more than its element type and shape (denotations) is also kept in
// `opaque`, and is written back for as long as those two are unchanged.
ValueInfo decode_value_info(std::string_view message);
wire::Writer encode_value_info(const ValueInfo& info);

}  // namespace burnish::onnx
