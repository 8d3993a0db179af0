#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "burnish/engine/fusion.h"

namespace burnish::engine {

// The node that stands for a region in the rest of a model. It has the region's inputs and outputs.
inline constexpr const char* kRegionOp = "Region";

struct Partition {
  std::vector<Model> regions;  // each can be a Program
  // Absent if the one region is the whole model. Its Region nodes are in the order of `regions`.
  std::optional<Model> rest;
};

// The types of those values of the model that was given, as far as they can be found.
using InferTypes = std::function<ValueTypes(const std::vector<std::string>& values)>;

// Gathers the nodes that the engine takes into as few regions as the others allow. A region without
// a product is not worth its call, and stays in the rest. `infer` is asked only if there is a rest.
// An input with a default becomes a constant.
Partition partition(Model model, const InferTypes& infer);

// How many bytes fewer its int8 products read than the file has, since small weights are packed.
uint64_t bytes_saved_by_packing(Model model);

// Whether most of the model's weights are in layers that the engine has.
bool suits_engine(const Model& model);

}  // namespace burnish::engine
