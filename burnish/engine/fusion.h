#pragma once

#include <string>
#include <unordered_map>

#include "burnish/ir/graph.h"

// A package holds only ONNX's own operators. The engine finds the runs of them that it has one
// operator for, and checks every constant and attribute, so it computes what the graph says. Values
// keep their names, and one that something else reads is still computed.

namespace burnish::engine {

using ValueTypes = std::unordered_map<std::string, DType>;

// Products as burnish/passes/quantize/dynamic.h writes them.
void fuse_int8_products(Model& model);

// Attention as burnish/passes/attention lowers it, with the gathers that unpack and pack its
// tokens.
void fuse_attention(Model& model, const ValueTypes& types);

// GELU and its kin, however they are spelled.
void fuse_activations(Model& model);

// The convolutions that the engine has, and all that it can between them, then work on feature maps
// whose channels are last. It adds the types that convolutions imply. Returns, for each of the
// model's values and each new map, the name of a value that had its type.
std::unordered_map<std::string, std::string> turn_channels_last(Model& model, ValueTypes& types);

// For a region: each layer of a feature map takes in the operators that only finish its sums.
void fuse_epilogues(Model& model);

}  // namespace burnish::engine
