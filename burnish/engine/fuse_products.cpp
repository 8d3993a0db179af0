#include <algorithm>
#include <map>

#include "burnish/engine/fusion.h"
#include "burnish/engine/matching.h"
#include "burnish/engine/ops/operator.h"

namespace burnish::engine {
namespace {

struct RowQuantizer {
  std::string source;
  std::string steps;
  int64_t zero;
  float least_step;
};

class Int8Fusion {
 public:
  explicit Int8Fusion(const Graph& graph) : graph_(graph), names_(graph) {}

  // Appends the nodes that stand for this one, if it ends a product.
  bool fuse(const Node& last, std::vector<Node>& nodes) {
    if (last.outputs.size() != 1 || graph_.made_by(last.outputs[0], "Sum", 2) != &last)
      return false;
    const Node* scaled = graph_.made_by(last.inputs[0], "Mul", 2);
    const Node* cast = scaled ? graph_.made_by(scaled->inputs[0], "Cast", 1) : nullptr;
    const Node* scales = scaled ? graph_.made_by(scaled->inputs[1], "Mul", 2) : nullptr;
    const Node* product = cast ? graph_.made_by(cast->inputs[0], "MatMulInteger", 4) : nullptr;
    if (!product || !scales || cast->get<int64_t>("to", 0) != static_cast<int64_t>(DType::f32))
      return false;
    const auto rows = quantizer_of(product->inputs[0]);
    const Tensor* zeros = graph_.constant_of(product->inputs[3], DType::i8);
    if (!rows || rows->steps != scales->inputs[0] ||
        graph_.scalar(product->inputs[2], DType::u8) != static_cast<float>(rows->zero) || !zeros ||
        zeros->bytes().find_first_not_of('\0') != std::string::npos) {
      return false;
    }

    const Node* turn = graph_.made_by(product->inputs[1], "Transpose", 1);
    const std::string& matrix =
        turn && turn->attributes.empty() ? turn->inputs[0] : product->inputs[1];
    const Tensor* weights = graph_.constant_of(matrix, DType::i8);
    if (!weights || weights->rank() != 2 || weights->size() == 0) return false;
    const int64_t depth = weights->shape()[turn ? 1 : 0];
    const auto is_by_column = [&](const std::string& value) {
      const Tensor* tensor = graph_.constant_of(value, DType::f32);
      return tensor && tensor->shape() == Shape{weights->shape()[turn ? 0 : 1]};
    };
    if (std::cmp_greater(depth, kMostDepth) || !is_by_column(scales->inputs[1]) ||
        !is_by_column(last.inputs[1])) {
      return false;
    }

    std::string& quantized = quantized_[{product->inputs[0], depth}];
    if (quantized.empty()) {
      quantized = names_.fresh(product->inputs[0]);
      nodes.push_back({"QuantizeRows",
                       {rows->source},
                       {quantized},
                       {{"depth", depth}, {"zero", rows->zero}, {"least_step", rows->least_step}},
                       "",
                       kFusedDomain});
    }
    nodes.push_back({"Int8MatMul",
                     {quantized, matrix, scales->inputs[1], last.inputs[1]},
                     last.outputs,
                     {{"zero", rows->zero}, {"transposed", int64_t{turn != nullptr}}},
                     product->name,
                     kFusedDomain});
    return true;
  }

 private:
  // What is reduced along its last axis, which stays, and then multiplied by that factor.
  std::string reduced(const std::string& value, std::string_view op, float factor) const {
    const Node* times = graph_.made_by(value, "Mul", 2);
    if (!times || graph_.scalar(times->inputs[1]) != factor) return "";
    const Node* old = graph_.made_by(times->inputs[0], op, 1);
    const Node* node = old ? old : graph_.made_by(times->inputs[0], op, 2);
    if (!node || node->get<int64_t>("keepdims", 1) != 1) return "";
    const Shape axes = old ? node->get<Shape>("axes", {}) : graph_.integers(node->inputs[1]);
    return axes == Shape{-1} ? node->inputs[0] : "";
  }

  std::optional<RowQuantizer> quantizer_of(const std::string& bytes) const {
    const Node* rounding = graph_.made_by(bytes, "QuantizeLinear", 3);
    const Node* division = rounding ? graph_.made_by(rounding->inputs[0], "Div", 2) : nullptr;
    const Node* steps = division ? graph_.made_by(division->inputs[1], "Sum", 3) : nullptr;
    if (!steps || !rounding->attributes.empty() || graph_.scalar(rounding->inputs[1]) != 1.0F)
      return std::nullopt;
    const std::string& source = division->inputs[0];
    const float zero = graph_.scalar(rounding->inputs[2], DType::u8).value_or(1);
    const float least_step = graph_.scalar(steps->inputs[2]).value_or(0);
    const Node* magnitudes = graph_.made_by(
        reduced(steps->inputs[0], "ReduceMax", 1.0F / (zero == 0 ? 255 : 127)), "Abs", 1);
    // The inverse of a smaller step could be infinite.
    if ((zero != 0 && zero != 128) || !(least_step > 1e-30F) || !magnitudes ||
        magnitudes->inputs[0] != source || reduced(steps->inputs[1], "ReduceSum", 0) != source) {
      return std::nullopt;
    }
    return RowQuantizer{source, division->inputs[1], static_cast<int64_t>(zero), least_step};
  }

  Matcher graph_;
  Names names_;
  std::map<std::pair<std::string, int64_t>, std::string> quantized_;
};

}  // namespace

void fuse_int8_products(Model& model) {
  std::vector<Node> nodes;
  Int8Fusion fusion(model.graph);
  for (const Node& node : model.graph.nodes) {
    if (!fusion.fuse(node, nodes)) nodes.push_back(node);
  }
  model.graph.nodes = std::move(nodes);
  remove_unused(model.graph);
}

void fuse_turned_weights(Model& model) {
  const Graph graph = model.graph;
  const Matcher index(graph);
  for (Node& node : model.graph.nodes) {
    const Node* turn = node.is("MatMul") && node.inputs.size() == 2
                           ? index.made_by(node.inputs[1], "Transpose", 1)
                           : nullptr;
    const Tensor* weights = turn ? index.constant_of(turn->inputs[0], DType::f32) : nullptr;
    if (!weights || weights->rank() != 2 || weights->size() == 0 ||
        turn->get<Shape>("perm", {1, 0}) != Shape{1, 0}) {
      continue;
    }
    node = {"MatMul",     {node.inputs[0], turn->inputs[0]},
            node.outputs, {{"transposed", int64_t{1}}},
            node.name,    kFusedDomain};
  }
  remove_unused(model.graph);
}

void gather_products(Model& model) {
  const Graph graph = model.graph;
  const Matcher index(graph);
  const auto is_product = [&](const Node& node) {
    const auto is_constant = [&](const std::string& value) { return index.constant(value); };
    return (node.op == "MatMul" || node.op == "Int8MatMul") && node.inputs.size() > 1 &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
  };
  std::map<std::string, std::vector<Node>> readers;
  for (const Node& node : graph.nodes) {
    if (is_product(node)) readers[node.inputs[0]].push_back(node);
  }
  std::vector<Node>& nodes = model.graph.nodes;
  nodes.clear();
  for (const Node& node : graph.nodes) {
    std::ranges::move(
        is_product(node) ? std::exchange(readers[node.inputs[0]], {}) : std::vector{node},
        std::back_inserter(nodes));
  }
}

}  // namespace burnish::engine
