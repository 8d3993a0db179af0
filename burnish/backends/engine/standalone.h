#pragma once

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// The model as stock ONNX Runtime runs it with the engine's library: each region is one node, and
// holds its weights in its first input. `reference` infers types, and only if the engine does not
// take the whole model. Throws Unsupported if it takes nothing.
Model with_engine_operator(const Model& model, Runtime& reference);

// The library of that operator, which goes only with models that this version wrote.
fs::path engine_library();

}  // namespace burnish
