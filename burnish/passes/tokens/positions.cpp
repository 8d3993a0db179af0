#include "burnish/passes/tokens/positions.h"

#include "burnish/passes/analysis/operands.h"

namespace burnish {

Model with_last_positions(Model step, int64_t count) {
  constexpr size_t kRank = 3;
  const Graph source = step.graph;
  const GraphIndex index(source);
  Builder build(step);
  for (size_t i = 0; i < source.nodes.size(); ++i) {
    const Node& node = source.nodes[i];
    const auto span = span_read(node, kRank, index);
    if (!span || span->axis != 1) continue;
    if (node.is("Slice") && span->is_last()) {
      step.graph.nodes[i].inputs[1] = build.ints({-count});
    } else if (node.is("Gather") && node.outputs[0] == source.outputs.at(0).name) {
      step.graph.nodes[i] = {"Identity", {node.inputs[0]}, node.outputs};
      step.graph.outputs[0].shape.reset();
    }
  }
  step.graph.value_infos.clear();
  return step;
}

}  // namespace burnish
