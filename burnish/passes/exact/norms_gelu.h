#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

// Replaces a layer norm (from opset 17) or a GELU (from opset 20) that is spelled out in small
// operators by its own. They are known by what they compute on test rows, so any spelling will do.
// Returns how many there were. The values that remain keep their shapes.
int fuse_functions(Model& model, const ValueShapes& shapes);

}  // namespace burnish
