#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "burnish/cost/model_cost.h"
#include "burnish/ir/tensor.h"

// Option values as people type them. Each parser throws an InputError that names `option`.

namespace burnish::cli {

// "1%" or "0.01". A bare number of 1 or more is ambiguous.
double parse_share(std::string_view option, std::string_view text);

// "90", "90s", "10m" or "1h", in seconds.
double parse_duration(std::string_view option, std::string_view text);

// "50ms" or "0.05s", in seconds. A bare number is ambiguous.
double parse_latency(std::string_view option, std::string_view text);

// "5GB", "500MB" or "0", in bytes.
uint64_t parse_bytes(std::string_view option, std::string_view text);

// "1.5" or "1.5x".
double parse_ratio(std::string_view option, std::string_view text);

// "224" or "256x192".
Shape parse_sizes(std::string_view option, std::string_view text);

// "0.5", "1/255" or "0.485,0.456,0.406".
std::vector<double> parse_numbers(std::string_view option, std::string_view text);

// "NAME=1x3x224x224".
std::pair<std::string, Shape> parse_named_shape(std::string_view option, std::string_view text);

// "first=8", or "first=8x4" for activations by weights.
std::pair<std::string, Widths> parse_layer_widths(std::string_view option, std::string_view text);

// "RUNTIME=PATH", of a built-in runtime and a path that exists.
std::pair<std::string, std::filesystem::path> parse_library(std::string_view option,
                                                            std::string_view text);

}  // namespace burnish::cli
