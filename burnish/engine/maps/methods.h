#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "burnish/ir/graph.h"

namespace burnish::engine {

// A way to compute an int8 convolution, which a node names as its `method`. An exact one gives the
// same bits as the direct convolution.
struct WinogradMethod {
  std::string_view name;
  size_t side;  // of a tile
  bool is_exact;
};

inline constexpr auto kWinogradMethods = std::to_array<WinogradMethod>({
    {"F(2,3)", 2, true},
    {"F(4,3)", 4, true},
    {"F(2,3)/8", 2, false},
    {"F(4,3)/8", 4, false},
});

// For a Conv with weights of that shape.
bool suits_winograd(const Node& node, const Shape& weights);

}  // namespace burnish::engine
