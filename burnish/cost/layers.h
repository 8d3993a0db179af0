#pragma once

#include <optional>
#include <vector>

#include "burnish/cost/operators.h"
#include "burnish/cost/products.h"
#include "burnish/cost/values.h"

namespace burnish {

// The widths and weights of one product of a node, whose result has the type `result`. A mark
// overrules what the graph shows. Without one, a lone weight on the left changes sides.
TracedLayer layer_of(const Product& product, const std::vector<TracedValue>& inputs, DType result,
                     const std::optional<WidthMark>& mark, std::vector<Stored>& stored);

}  // namespace burnish
