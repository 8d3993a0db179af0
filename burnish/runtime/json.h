#pragma once

#include <nlohmann/json.hpp>

#include "burnish/base/hardware.h"
#include "burnish/runtime/runtime.h"

// The JSON forms that the worker's messages, reports and manifests share.

namespace burnish {

using Json = nlohmann::ordered_json;

// {"threads": 2, "precision": "f32", "fixed_shapes": {"x": [1, 3]}, "optimize": true},
// "streams" and "batch" if either is set, and any "shape_ranges".
void to_json(Json& json, const Settings& settings);
void from_json(const Json& json, Settings& settings);

// {"name": "x", "type": "f32", "shape": ["batch", 3, null]}; the shape is null for an unknown rank.
void to_json(Json& json, const ValueInfo& info);
void from_json(const Json& json, ValueInfo& info);

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hardware, architecture, processor, features, cores)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Availability, available, version, library, precisions, reason,
                                   int8_sum_span)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, type, names, integer, seconds)

}  // namespace burnish
