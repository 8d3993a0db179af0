#include "burnish/passes/exact/norms_gelu.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <valarray>

#include <array>
#include "burnish/base/random.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"

namespace burnish {
namespace {

constexpr int64_t kNormOpset = 17;
constexpr int64_t kGeluOpset = 20;
constexpr size_t kMostNodes = 16;
// Constants in a graph have float32's digits.
constexpr double kTolerance = 1e-6;
constexpr size_t kGeluPoints = 64;

// A value along the last axis; one of size 1 stands for all positions.
using Row = std::valarray<double>;

// Nodes that compute one value from another and from constants, row by row.
struct Formula {
  std::string input;
  std::set<const Node*> nodes;

  bool has(std::string_view op) const {
    return std::ranges::any_of(nodes, [&](const Node* node) { return node->is(op); });
  }
};

Row evaluate(const Formula& formula, const Row& input, const GraphIndex& index) {
  std::map<std::string, Row> values = {{formula.input, input}};
  const auto get = [&](const std::string& name) {
    if (values.contains(name)) return values.at(name);
    const std::vector<double> constant = index.constant(name)->to_doubles();
    return Row(constant.data(), constant.size());
  };
  for (const Node* node : formula.nodes) {
    const Row a = get(node->inputs.front());
    if (node->is("ReduceMean")) {
      values[node->outputs[0]] = Row{a.sum() / static_cast<double>(a.size())};
      continue;
    }
    const Row b = get(node->inputs.back());
    Row result(std::max(a.size(), b.size()));
    for (size_t i = 0; i < result.size(); ++i) {
      const std::array both = {a[i % a.size()], b[i % b.size()]};
      result[i] =
          evaluate_operator(node->op, std::span(both).first(node->inputs.size())).value_or(NAN);
    }
    values[node->outputs[0]] = result;
  }
  return values.at((*formula.nodes.rbegin())->outputs[0]);
}

bool is_close(const Row& got, const Row& want) {
  if (got.size() != want.size()) return false;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - want[i]) <= kTolerance * (1 + std::abs(want[i])))) return false;
  }
  return true;
}

Row normalized(const Row& row, double epsilon) {
  const auto size = static_cast<double>(row.size());
  const Row centred = row - row.sum() / size;
  return centred / std::sqrt((centred * centred).sum() / size + epsilon);
}

Tensor tensor_of(const Row& row) {
  return Tensor::of<float>({static_cast<int64_t>(row.size())}, {std::begin(row), std::end(row)});
}

class Fusion {
 public:
  Fusion(const Model& source, const ValueShapes& shapes, Builder& build)
      : opset_(source.opset()),
        index_(source.graph),
        shapes_(symbolic_shapes(source, shapes)),
        build_(build) {}

  // Returns whether the node ends a function, which is then written.
  bool fuse(const Node& last) {
    if (fused_.contains(&last)) return false;
    Formula formula;
    std::set<std::pair<const Node*, std::string>> open;
    for (const Node* node = &last; node && formula.nodes.size() < kMostNodes && is_simple(*node);) {
      formula.nodes.insert(node);
      for (const std::string& input : node->inputs) {
        if (!index_.constant(input)) open.emplace(index_.producer(input), input);
      }
      if (open.empty()) break;
      formula.input = open.rbegin()->second;
      if (open.size() == 1 && is_private(formula) && (write_gelu(formula) || write_norm(formula))) {
        fused_.insert(formula.nodes.begin(), formula.nodes.end());
        return true;
      }
      node = open.rbegin()->first;
      open.erase(std::prev(open.end()));
    }
    return false;
  }

 private:
  bool is_simple(const Node& node) const {
    if (!has_shapes(node, shapes_)) return false;
    if (node.is("ReduceMean")) {
      const size_t rank = shapes_.at(node.inputs[0]).size();
      return keeps_axes(node) && !index_.constant(node.inputs[0]) &&
             axes_across(node, rank, index_, opset_) == Ints{static_cast<int64_t>(rank) - 1};
    }
    return has_trait(node, trait::smooth) && node.inputs.size() <= 2 &&
           std::ranges::all_of(node.inputs, [&](const std::string& input) {
             const Tensor* constant = index_.constant(input);
             if (!constant) return true;
             const bool is_row = constant->rank() == 0 ||
                                 std::cmp_equal(constant->size(), constant->shape().back());
             return is_row && constant->size() > 0 &&
                    (constant->dtype() == DType::f32 || node.is("Pow"));
           });
  }

  // Nothing else reads its inner values, and it keeps the shape.
  bool is_private(const Formula& formula) const {
    const Node* last = *formula.nodes.rbegin();
    const auto inside = [&](const Node* node) { return formula.nodes.contains(node); };
    return shapes_.at(formula.input) == shapes_.at(last->outputs[0]) &&
           std::ranges::all_of(formula.nodes, [&](const Node* node) {
             return node == last || (!index_.is_output(node->outputs[0]) &&
                                     std::ranges::all_of(index_.readers(node->outputs[0]), inside));
           });
  }

  const std::string& output_of(const Formula& formula) {
    return build_.redefine((*formula.nodes.rbegin())->outputs[0]);
  }

  bool write_gelu(const Formula& formula) {
    const bool exact = formula.has("Erf");
    if (opset_ < kGeluOpset || formula.has("ReduceMean") || (!exact && !formula.has("Tanh")))
      return false;
    // One point at a time, so that a constant with a value per position shows in the size.
    for (size_t i = 0; i < kGeluPoints; ++i) {
      const double x = std::sinh((static_cast<double>(i) - 31.5) / 6);
      if (!is_close(evaluate(formula, {x}, index_), {gelu_value(x, !exact)})) return false;
    }
    build_.node("Gelu", {formula.input}, {{"approximate", std::string(exact ? "none" : "tanh")}},
                output_of(formula));
    return true;
  }

  // A row and its negative give the scale and the shift. Rows of other sizes then confirm them, and
  // tell which constant is the epsilon.
  bool write_norm(const Formula& formula) {
    if (opset_ < kNormOpset || !formula.has("ReduceMean")) return false;
    const auto width = static_cast<size_t>(shapes_.at(formula.input).back().fixed().value_or(0));
    if (width < 3) return false;
    Row first(width);
    for (size_t i = 0; i < width; ++i) first[i] = i % 2 == 0 ? 1 : -1;
    std::set<float> epsilons;
    for (const Node* node : formula.nodes) {
      for (const std::string& input : node->inputs)
        epsilons.insert(scalar_of(input, index_).value_or(0));
    }
    const Row up = evaluate(formula, first, index_);
    const Row down = evaluate(formula, -first, index_);
    if (up.size() != width) return false;
    for (float epsilon : epsilons) {
      if (!(epsilon > 0)) continue;
      const Row shift = (up + down) / 2;
      const Row scale = (up - shift) / normalized(first, epsilon);
      Random random(1);
      const auto holds = [&](double size) {
        Row row(width);
        for (double& value : row) value = size * (1 + random.normal());
        return is_close(evaluate(formula, row, index_), scale * normalized(row, epsilon) + shift);
      };
      if (!holds(std::sqrt(epsilon)) || !holds(1) || !holds(1000)) continue;
      build_.node("LayerNormalization",
                  {formula.input, build_.constant("scale", tensor_of(scale)),
                   build_.constant("shift", tensor_of(shift))},
                  {{"epsilon", epsilon}}, output_of(formula));
      return true;
    }
    return false;
  }

  int64_t opset_;
  const GraphIndex index_;
  const SymbolicShapes shapes_;
  Builder& build_;
  std::set<const Node*> fused_;
};

}  // namespace

int fuse_functions(Model& model, const ValueShapes& shapes) {
  const Model source = model;
  Builder build(model);
  Fusion fusion(source, shapes, build);
  int count = 0;
  for (size_t i = source.graph.nodes.size(); i-- > 0;)
    count += fusion.fuse(source.graph.nodes[i]) ? 1 : 0;
  if (count > 0) build.finish();
  return count;
}

}  // namespace burnish
