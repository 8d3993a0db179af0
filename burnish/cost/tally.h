#pragma once

#include <optional>
#include <set>
#include <string>

#include "burnish/cost/model_cost.h"
#include "burnish/ir/graph.h"

namespace burnish {

// The cost per sample of a graph whose types are in `value_infos`. The inputs named in `weights`
// hold no samples. Without `batch`, it is the first axis of the other inputs.
ModelCost tally(const Graph& graph, const std::set<std::string>& weights,
                std::optional<int64_t> batch);

}  // namespace burnish
