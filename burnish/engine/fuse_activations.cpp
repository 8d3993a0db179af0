// A run of smooth operators on one value and on scalars is a function of that value. It is known by
// what it gives at some points, since exporters spell it in many ways.

#include <array>
#include <cmath>
#include <map>

#include "burnish/engine/fusion.h"
#include "burnish/engine/matching.h"
#include "burnish/engine/ops/operator.h"
#include "burnish/ir/operators.h"

namespace burnish::engine {
namespace {

using Points = std::array<double, 64>;

// From -100 to 100, closest around 0.
double point_at(size_t i) { return std::sinh((static_cast<double>(i) - 31.5) / 6); }
double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }

struct KnownActivation {
  const char* op;
  bool by_tanh;
  double (*value)(double);
};

constexpr auto kKnownActivations = std::to_array<KnownActivation>({
    {"Gelu", false, [](double x) { return gelu_value(x, false); }},
    {"Gelu", true, [](double x) { return gelu_value(x, true); }},
    {"QuickGelu", false, [](double x) { return x * sigmoid_of(1.702 * x); }},
    {"Silu", false, [](double x) { return x * sigmoid_of(x); }},
});

struct Curve {
  std::string source;  // empty for a constant
  Points points;
  size_t rank = 0;  // the greatest of its constants'
};

class Curves {
 public:
  explicit Curves(const Graph& graph) : graph_(graph) {}

  // Null unless its output is a function of one value.
  const Curve* follow(const Node& node) {
    const size_t count = node.inputs.size();
    if (!has_trait(node, trait::smooth) || count == 0 || count > 2 || node.outputs.size() != 1)
      return nullptr;
    const Curve a = curve_of(node.inputs.front());
    const Curve b = curve_of(node.inputs.back());
    if (!a.source.empty() && !b.source.empty() && a.source != b.source) return nullptr;
    Curve curve{std::max(a.source, b.source), {}, std::max(a.rank, b.rank)};
    std::ranges::transform(a.points, b.points, curve.points.begin(), [&](double x, double y) {
      const std::array both = {x, y};
      return evaluate_operator(node.op, std::span(both).first(count)).value_or(NAN);
    });
    return &(curves_[node.outputs[0]] = curve);
  }

 private:
  Curve curve_of(const std::string& value) const {
    if (const auto found = curves_.find(value); found != curves_.end()) return found->second;
    const Tensor* constant = graph_.constant(value);
    Curve curve{value};
    for (size_t i = 0; i < curve.points.size(); ++i) curve.points[i] = point_at(i);
    if (!constant || constant->size() != 1 || element_bytes(constant->dtype()) == 0) return curve;
    curve = {"", {}, constant->rank()};
    curve.points.fill(constant->to_doubles()[0]);
    return curve;
  }

  Matcher graph_;
  std::map<std::string, Curve> curves_;
};

bool is_activation(const Curve& curve, const KnownActivation& known) {
  // Constants in a graph have float32's digits.
  constexpr double kTolerance = 1e-6;
  for (size_t i = 0; i < curve.points.size(); ++i) {
    const double wanted = known.value(point_at(i));
    if (!(std::abs(curve.points[i] - wanted) <= kTolerance * (1 + std::abs(wanted)))) return false;
  }
  return true;
}

// x * HardSigmoid(x), as exporters write it before opset 14. Returns x, or nothing.
std::string hard_swish_source(const Node& node, const Matcher& graph) {
  constexpr float kTolerance = 1e-6F;
  for (size_t i = 0; node.is("Mul") && node.inputs.size() == 2 && i < 2; ++i) {
    const Node* gate = graph.made_by(node.inputs[1 - i], "HardSigmoid", 1);
    if (gate && gate->inputs[0] == node.inputs[i] && gate->get<float>("beta", 0.5F) == 0.5F &&
        std::abs(6 * gate->get<float>("alpha", 0.2F) - 1) < kTolerance)
      return node.inputs[i];
  }
  return "";
}

}  // namespace

void fuse_activations(Model& model) {
  std::vector<Node> nodes = model.graph.nodes;
  Curves curves(model.graph);
  const Matcher graph(model.graph);
  for (Node& node : nodes) {
    if (const std::string source = hard_swish_source(node, graph); !source.empty())
      node = {"HardSwish", {source}, node.outputs, {}, node.name};
    const Curve* curve = curves.follow(node);
    for (const KnownActivation& known : kKnownActivations) {
      if (!curve || !is_activation(*curve, known)) continue;
      node = {known.op,     {curve->source},
              node.outputs, {{"rank", static_cast<int64_t>(curve->rank)}},
              node.name,    kFusedDomain};
      if (known.by_tanh) node.attributes["approximate"] = std::string("tanh");
    }
  }
  model.graph.nodes = std::move(nodes);
  remove_unused(model.graph);
}

}  // namespace burnish::engine
