#include "burnish/cost/bodies.h"

#include "burnish/ir/index.h"

namespace burnish {
namespace {

bool is_plain_product(const Node& node) {
  return node.is("MatMul") || node.is("Conv") || node.is("Gemm");
}
bool has_counted_bodies(const Node& node) { return node.is("If") || node.is("Loop"); }

class Counter {
 public:
  explicit Counter(const Graph& top) : names_(top) {}

  bool found() const { return found_; }

  // Appends the nodes that count, and returns the name of the total, a scalar.
  std::string instrument(Graph& graph, bool is_body) {
    std::vector<Node> added;
    const auto add = [&](const char* op, std::vector<std::string> inputs,
                         Attributes attributes = {}) {
      added.push_back({op, std::move(inputs), {names_.fresh("count")}, std::move(attributes)});
      return added.back().outputs[0];
    };
    const auto number = [&](int64_t value) {
      return add("Constant", {}, {{"value", Tensor::scalar(value)}});
    };
    const auto extent = [&](const std::string& value, int64_t axis) {
      return add("Gather", {add("Shape", {value}), number(axis)});
    };

    std::string total = number(0);
    for (Node& node : graph.nodes) {
      if (has_counted_bodies(node)) {
        for (auto& [key, value] : node.attributes) {
          if (auto* body = std::get_if<Subgraph>(&value)) *body = with_count(**body);
        }
        // A loop stacks the counts of its steps.
        const std::string& counts = node.outputs.emplace_back(names_.fresh("counts"));
        total = add("Add", {total, add("ReduceSum", {counts}, {{"keepdims", int64_t{0}}})});
      } else if (is_body && is_plain_product(node)) {
        found_ = true;
        const std::string& result = node.outputs[0];
        const std::string each =
            node.is("MatMul") ? extent(node.inputs[0], -1)
                              : add("Div", {add("Size", {node.inputs[1]}), extent(result, 1)});
        total = add("Add", {total, add("Mul", {add("Size", {result}), each})});
      }
    }
    graph.nodes.insert(graph.nodes.end(), added.begin(), added.end());
    return total;
  }

 private:
  Subgraph with_count(Graph body) {
    const std::string total = instrument(body, true);
    body.outputs.push_back({total, DType::i64, std::vector<Dim>()});
    return std::make_shared<const Graph>(std::move(body));
  }

  Names names_;
  bool found_ = false;
};

}  // namespace

bool is_counted_in_body(const Node& product, const Node& owner) {
  return is_plain_product(product) && has_counted_bodies(owner);
}

double multiplications_in_bodies(const Model& model, Evaluator& evaluator) {
  Model probe = model;
  Counter counter(model.graph);
  const std::string total = counter.instrument(probe.graph, false);
  if (!counter.found()) return 0;
  probe.graph.outputs = {{total}};
  double count = 0;
  evaluator.observe(
      probe, 1, [&](const TensorMap& outputs) { count = outputs.at(total).to_doubles().at(0); });
  return count;
}

}  // namespace burnish
