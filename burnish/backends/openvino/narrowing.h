#pragma once

#include <optional>

#include "burnish/runtime/guards.h"

// OpenVINO holds 64-bit integers in 32 bits and float64 in float32, and divides integers in
// float32. For an index that is out of range it gives zeros, or reads past the tensor.

namespace burnish::openvino {

// For a call in which any of that could change the answer. Nothing if there is no such call.
// Throws RuntimeFailure if it could change every answer.
std::optional<Alarm> add_narrowing_alarm(Model& model);

}  // namespace burnish::openvino
