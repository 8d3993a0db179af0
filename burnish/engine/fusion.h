#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "burnish/engine/paged_cache.h"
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

// The inputs of a step graph that hold one layer's cache. If it grows, outputs hold the longer one.
struct CacheInputs {
  CachedHeads heads;
  std::array<std::string, 2> inputs;  // the keys, then the values
  std::array<std::string, 2> outputs;
};
// In the order of a StepState's layers.
struct StepCaches {
  std::vector<CacheInputs> own;
  std::vector<CacheInputs> encoded;
};

// For a step graph: attention over a cache, as burnish/passes/attention/cached.h writes it, then
// reads a StepState. Those outputs go, and of those inputs only the shapes are read. Nothing, and
// the model is of no more use, if anything else needs them.
std::optional<StepCaches> fuse_cached_attention(Model& model);

// As burnish/passes/quantize/{centre_inputs,shortlist}.h write them.
void fuse_rotations_and_shortlists(Model& model);

// For a region: a product whose weights are another's, transposed, packs them for itself.
void fuse_turned_weights(Model& model);

// Moves the products that read one value next to each other, where they share their threads' tasks.
void gather_products(Model& model);

// GELU and its kin, however they are spelled.
void fuse_activations(Model& model);

// The convolutions that the engine has, and all that it can between them, then work on feature maps
// whose channels are last. It adds the types that convolutions imply. Returns, for each of the
// model's values and each new map, the name of a value that had its type.
std::unordered_map<std::string, std::string> turn_channels_last(Model& model, ValueTypes& types);

// For a region: each layer of a feature map takes in the operators that only finish its sums.
void fuse_epilogues(Model& model);

}  // namespace burnish::engine
