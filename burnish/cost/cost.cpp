#include "burnish/cost/cost.h"

#include "burnish/cost/inputs.h"
#include "burnish/cost/shapes.h"
#include "burnish/cost/tally.h"

namespace burnish {

ModelCost cost_of(const Model& model, const std::map<std::string, Shape>& input_shapes,
                  Evaluator& evaluator, std::optional<int64_t> batch,
                  const std::set<std::string>& weight_inputs) {
  Model fixed = model;
  Graph& graph = fixed.graph;
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return graph.constants.contains(input.name); });
  // Before this version, the evaluator would need every constant among the inputs.
  fixed.ir_version = std::max<int64_t>(fixed.ir_version, 4);
  FixedInputs inputs = fixed_inputs(graph.inputs, input_shapes, batch);
  graph.inputs = std::move(inputs.inputs);

  std::vector<std::string> notes;
  ModelCost cost =
      tally(with_types(std::move(fixed), evaluator, notes), weight_inputs, inputs.batch);
  cost.notes.insert(cost.notes.begin(), notes.begin(), notes.end());
  return cost;
}

}  // namespace burnish
