#pragma once

#include "burnish/ir/graph.h"

namespace burnish {

// A model whose big constants have become inputs, so that it is cheap to write and to load.
struct Skeleton {
  Model model;
  TensorMap weights;
};

Skeleton skeleton_of(Model model);
// Turns those inputs back into constants.
Model with_weights(Model skeleton, const TensorMap& weights);

}  // namespace burnish
