#pragma once

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"
#include "burnish/runtime/runtime.h"

// The engine without Burnish: an operator of stock ONNX Runtime, in a library of its own.

namespace burnish {

inline constexpr const char* kEngineLibraryName = "libburnish_engine.so";

// The model as stock ONNX Runtime runs it with the engine's library: each region is one node, and
// holds its weights in its first input. `reference` infers types, and only if the engine does not
// take the whole model. Throws Unsupported if it takes nothing.
Model with_engine_operator(const Model& model, Runtime& reference);

// The library of that operator, which refuses the models of other versions.
fs::path engine_library();

// ONNX Runtime with the engine's library that lies beside each model. It checks exports. No list of
// runtimes has it, so a package cannot make it run code.
inline constexpr const char* kStandaloneEngine = "onnxruntime with the engine's library";
std::shared_ptr<Runtime> make_standalone_engine(const fs::path& library);

}  // namespace burnish
