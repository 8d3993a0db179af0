#pragma once

#include "burnish/ir/evaluator.h"

namespace burnish {

// Where only some positions of a value are read, computes only those: the Slice or Gather moves up
// through all that works per position, the queries of attention included. It is left where no
// product would shrink. Returns how many products did; `shapes` is then out of date.
int push_slices(Model& model, const ValueShapes& shapes);

}  // namespace burnish
