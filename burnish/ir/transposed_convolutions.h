#pragma once

#include <optional>

#include "burnish/ir/builder.h"

namespace burnish {

// A ConvTranspose whose square windows lie side by side is a Conv of 1 × 1 and a DepthToSpace.
struct BlockConvolution {
  Node node;  // the Conv, with the ConvTranspose's name and output
  int64_t side;
};

// It adds the Conv's constants to the graph.
std::optional<BlockConvolution> as_block_convolution(const Node& node, const GraphIndex& index,
                                                     Builder& build);

}  // namespace burnish
