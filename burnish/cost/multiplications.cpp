#include "burnish/cost/multiplications.h"

#include <algorithm>
#include <set>

#include "burnish/cost/bodies.h"
#include "burnish/cost/products.h"
#include "burnish/ir/builder.h"
#include "burnish/ir/operators.h"

namespace burnish {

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
          if (is_product(inner) && !is_counted_in_body(inner, node))
            uncounted.insert(inner.op + " in " + node.op);
        }
      });
    }
  }
  count.uncounted.assign(uncounted.begin(), uncounted.end());
  return count;
}

}  // namespace burnish
