#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>

#include "burnish/base/hardware.h"
#include "burnish/runtime/runtime.h"

// The JSON forms that the worker's messages, reports and manifests share.

namespace burnish {

namespace json_numbers {

template <typename T, typename = void>
struct Serializer : nlohmann::adl_serializer<T> {};

// The library casts any float to an integer, which is undefined for one that is too large.
template <std::integral T>
struct Serializer<T> : nlohmann::adl_serializer<T> {
  template <typename Value>
  static void from_json(const Value& json, T& whole) {
    using Limits = std::numeric_limits<T>;
    const double number = json.is_number_float() ? json.template get<double>() : 0;
    if (!(number >= Limits::min() && number < std::ldexp(1.0, Limits::digits)))
      throw Value::out_of_range::create(406, json.dump() + " is out of range", nullptr);
    nlohmann::from_json(json, whole);
  }
};

}  // namespace json_numbers

// It keeps the order of keys.
using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t,
                                  uint64_t, double, std::allocator, json_numbers::Serializer>;

// Throws InputError if it is nested so deeply that a copy could overflow the stack.
Json parse_shallow_json(std::string_view text);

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
