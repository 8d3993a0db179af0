#include "burnish/cost/multiplications.h"

#include <algorithm>
#include <set>

#include "burnish/cost/bodies.h"
#include "burnish/ir/index.h"

namespace burnish {
namespace {

double product(const Shape& shape, size_t from = 0) {
  double count = 1;
  for (size_t i = from; i < shape.size(); ++i) count *= static_cast<double>(shape[i]);
  return count;
}

bool is_recurrent(const Node& node) { return node.is("LSTM") || node.is("GRU") || node.is("RNN"); }

}  // namespace

bool is_product(const Node& node) {
  for (const char* word : {"Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM"}) {
    if (node.op.find(word) != std::string::npos) return true;
  }
  return is_recurrent(node);
}

ValueShapes product_shapes(const Model& model, Evaluator& evaluator) {
  ValueShapes shapes;
  Model probe = model;
  probe.graph.outputs.clear();
  Names names(model.graph);
  std::map<std::string, std::string> probes;  // by value
  const auto want = [&](const std::string& value) {
    if (value.empty() || probes.contains(value)) return;
    if (const auto found = model.graph.constants.find(value);
        found != model.graph.constants.end()) {
      shapes[value] = found->second.shape();
      return;
    }
    const std::string& name = probes[value] = names.fresh("shape");
    probe.graph.nodes.push_back({"Shape", {value}, {name}});
    probe.graph.outputs.push_back({name});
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
  const auto input = [&](size_t i) -> const Shape& { return shapes.at(node.inputs.at(i)); };
  const auto output = [&] { return product(shapes.at(node.outputs.at(0))); };
  if (node.is("Conv")) return output() * product(input(1), 1);
  if (node.is("ConvTranspose")) return product(input(0)) * product(input(1), 1);
  if (node.is("MatMul")) return output() * static_cast<double>(input(0).back());
  if (node.is("Gemm")) {
    return output() * static_cast<double>(input(0).at(node.get<int64_t>("transA", 0) ? 0 : 1));
  }
  if (is_recurrent(node)) {
    const auto steps = static_cast<double>(input(0).at(0) * input(0).at(1));
    return steps * (product(input(1)) + product(input(2)));
  }
  // Queries by keys, and weights by values: both run over the keys' length.
  if (node.is("Attention") && !node.has_input(4)) {
    return (product(input(0)) + output()) * static_cast<double>(input(1).at(input(1).size() - 2));
  }
  return std::nullopt;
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
