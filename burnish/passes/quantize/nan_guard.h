#pragma once

#include "burnish/ir/graph.h"

namespace burnish {

// QuantizeLinear turns a NaN or an infinity into an ordinary number. Where a float input brings one
// to a static layer, this makes NaN of that sample in the float outputs that depend on the layer.
// The leading axes that the layer and the output share are kept apart; an output that shares none
// is left as it is.
void guard_against_nan(Model& model);

}  // namespace burnish
