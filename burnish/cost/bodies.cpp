#include "burnish/cost/bodies.h"

#include <utility>
#include "burnish/ir/builder.h"
#include "burnish/ir/operators.h"

namespace burnish {
namespace {

bool is_plain_product(const Node& node) { return is_one_of(node, {"MatMul", "Conv", "Gemm"}); }
bool has_counted_bodies(const Node& node) { return node.is("If") || node.is("Loop"); }

// Adds the nodes that count, and returns the name of the total, a scalar.
std::string add_counting(Builder build, bool is_body, bool& found) {
  const auto extent = [&](const std::string& value, int64_t axis) {
    return build.node("Gather", {build.node("Shape", {value}), build.integer(axis)});
  };
  std::vector<Node> nodes = std::exchange(build.graph().nodes, {});
  // Runtimes expect a node behind each output of a body.
  std::string total = build.node("Identity", {build.integer(0)});
  for (Node& node : nodes) {
    if (has_counted_bodies(node)) {
      for (auto& [key, value] : node.attributes) {
        if (!std::holds_alternative<Subgraph>(value)) continue;
        Graph body = *std::get<Subgraph>(value);
        const std::string own = add_counting(build.inside(body), true, found);
        body.outputs.push_back({own, DType::i64, std::vector<Dim>()});
        value = std::make_shared<const Graph>(std::move(body));
      }
      node.outputs.push_back(build.fresh("counts"));
    }
    build.append(node);
    if (has_counted_bodies(node)) {
      // A loop stacks the counts of its steps.
      total = build.node("Add", {total, build.node("ReduceSum", {node.outputs.back()},
                                                   {{"keepdims", int64_t{0}}})});
    } else if (is_body && is_plain_product(node)) {
      found = true;
      const std::string& result = node.outputs[0];
      const std::string each =
          node.is("MatMul")
              ? extent(node.inputs[0], -1)
              : build.node("Div", {build.node("Size", {node.inputs[1]}), extent(result, 1)});
      total = build.node("Add", {total, build.node("Mul", {build.node("Size", {result}), each})});
    }
  }
  return total;
}

}  // namespace

bool is_counted_in_body(const Node& product, const Node& owner) {
  return is_plain_product(product) && has_counted_bodies(owner);
}

double multiplications_in_bodies(const Model& model, Evaluator& evaluator) {
  Model probe = model;
  bool found = false;
  const std::string total = add_counting(Builder(probe), false, found);
  if (!found) return 0;
  probe.graph.outputs = {{total}};
  double count = 0;
  evaluator.observe(
      probe, 1, [&](const TensorMap& outputs) { count = outputs.at(total).to_doubles().at(0); });
  return count;
}

}  // namespace burnish
