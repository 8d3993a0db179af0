#pragma once

#include "burnish/passes/analysis/symbolic_shapes.h"

namespace burnish {

// Once attention is lifted, an export's heads may still be split and transposed only to have their
// shape read. Such a shape is put together from the inputs' axes instead, where it can be.
void drop_views_kept_for_their_shape(Model& model, const SymbolicShapes& shapes);

}  // namespace burnish
