#include "burnish/cost/multiplications.h"

#include <algorithm>
#include <set>

#include <utility>
#include "burnish/cost/products.h"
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

// Those of the Conv, MatMul and Gemm nodes inside If and Loop, in the first calibration call. Only
// a run can tell which branch is taken and how often, so each body gains an output with its count.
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

}  // namespace

bool is_product(const Node& node) {
  for (const char* word : {"Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM"}) {
    if (node.op.find(word) != std::string::npos) return true;
  }
  return has_trait(node, trait::recurrent);
}

ValueShapes product_shapes(const Model& model, Evaluator& evaluator) {
  ValueShapes shapes;
  Model probe = model;
  probe.graph.outputs.clear();
  Builder build(probe);
  std::map<std::string, std::string> probes;  // by value
  const auto want = [&](const std::string& value) {
    if (value.empty() || probes.contains(value)) return;
    if (const auto found = model.graph.constants.find(value);
        found != model.graph.constants.end()) {
      shapes[value] = found->second.shape();
      return;
    }
    probe.graph.outputs.push_back({probes[value] = build.node("Shape", {value})});
  };
  for (const Node& node : model.graph.nodes) {
    if (!is_product(node)) continue;
    std::ranges::for_each(node.inputs, want);
    std::ranges::for_each(node.outputs, want);
  }
  if (probes.empty()) return shapes;
  evaluator.observe(probe, 1, [&](const TensorMap& outputs) {
    for (const auto& [value, name] : probes) shapes[value] = outputs.at(name).to_ints();
  });
  return shapes;
}

std::optional<double> multiplications(const Node& node, const ValueShapes& shapes) {
  const auto products = products_of(node, [&](const std::string& value) {
    const auto found = shapes.find(value);
    return found == shapes.end() ? nullptr : &found->second;
  });
  if (!products) return std::nullopt;
  double count = 0;
  for (const Product& product : *products) count += static_cast<double>(product.multiplications);
  return count;
}

ProductCount count_products(const Model& model, const ValueShapes& shapes, Evaluator& evaluator) {
  ProductCount count{multiplications_in_bodies(model, evaluator)};
  std::set<std::string> uncounted;
  for (const Node& node : model.graph.nodes) {
    if (is_product(node)) {
      const auto own = multiplications(node, shapes);
      count.multiplications += own.value_or(0);
      if (!own) uncounted.insert(node.op);
    }
    for (const Graph* body : subgraphs(node)) {
      for_each_graph(*body, [&](const Graph& part) {
        for (const Node& inner : part.nodes) {
          if (is_product(inner) && !(is_plain_product(inner) && has_counted_bodies(node)))
            uncounted.insert(inner.op + " in " + node.op);
        }
      });
    }
  }
  count.uncounted.assign(uncounted.begin(), uncounted.end());
  return count;
}

}  // namespace burnish
