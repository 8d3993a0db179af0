#pragma once

#include <set>
#include <string>
#include <vector>

#include "burnish/cost/model_cost.h"
#include "burnish/ir/graph.h"

namespace burnish {

// A constant of the model, or an argument that holds a weight.
struct Stored {
  int64_t elements = 0;
  int64_t bytes = 0;
  bool is_parameter = false;  // and not a scale, an index or a shape
};

// One use of a product, for the whole batch and all steps of the loops around it.
struct TracedLayer {
  LayerCost layer;  // its names and widths
  int64_t multiplications = 0;
  int64_t activation_bytes = 0;
  bool of_weights = false;   // so the same for any batch
  std::set<size_t> weights;  // in its right operand, as positions in CostTrace::stored
  std::set<size_t> sources;  // those, its bias and its scales
};

struct CostTrace {
  std::vector<Stored> stored;
  std::vector<TracedLayer> layers;
  int64_t peak_bytes = 0;
  std::vector<std::string> uncounted;  // once for each node
  std::vector<std::string> notes;
};

// Follows weights, widths and activations through a graph whose types are in `value_infos`, into
// its bodies. The inputs named in `weights` hold no samples.
CostTrace trace_of(const Graph& graph, const std::set<std::string>& weights);

}  // namespace burnish
