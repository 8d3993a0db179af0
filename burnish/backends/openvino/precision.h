#pragma once

#include <optional>

#include "burnish/runtime/guards.h"

// What OpenVINO does to floats unless it is told not to.

namespace burnish::openvino {

// For floats that are multiplied in less than float32. OpenVINO does so wherever the
// processor can, and nothing in a model's file forbids it.
std::optional<Alarm> add_float32_alarm(Model& model);

// Whether a product has integer weights and float activations, which OpenVINO would quantize.
bool has_compressed_product(const Model& model);

}  // namespace burnish::openvino
