#pragma once

#include "burnish/ir/graph.h"

namespace burnish {

bool has_parallel_products(const Graph& graph);

// Joins the linear layers that read the same value into one product and a Split. The product has
// the name of the first of them. Returns how many products it made.
int merge_parallel_products(Model& model);

}  // namespace burnish
