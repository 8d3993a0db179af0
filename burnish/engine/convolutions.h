#pragma once

#include "burnish/engine/matching.h"
#include "burnish/ir/builder.h"

namespace burnish::engine {

// A Conv or a ConvTranspose as the engine's operator. Its first input and its output still have the
// names of values whose channels are second.
struct Convolution {
  Node node;
  DType input_type;  // bytes, if the node reads them through DequantizeLinear and has int8 weights
  size_t rank;
  int64_t block = 0;  // if each of its pixels holds a block of the real ones, that block's side
};

// It adds the constants that it needs. Nothing unless the weights and the bias are constants, or
// dequantized ones.
std::optional<Convolution> convolution_for(const Node& node, const Matcher& graph, Builder& build);

}  // namespace burnish::engine
