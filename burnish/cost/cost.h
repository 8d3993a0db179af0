#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "burnish/cost/model_cost.h"
#include "burnish/ir/evaluator.h"

namespace burnish {

// Counts an ONNX model without running it or reading its weights. `input_shapes` holds the shapes
// of inputs, or the size of a named axis, by name; a dynamic batch may be left out. Calls of local
// functions are listed as uncounted, so inline them first.
ModelCost cost_of(const Model& model, const std::map<std::string, Shape>& input_shapes,
                  Evaluator& evaluator, std::optional<int64_t> batch = std::nullopt,
                  const std::set<std::string>& weight_inputs = {});

}  // namespace burnish
