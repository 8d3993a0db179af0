#include "burnish/cost/shapes.h"

#include <algorithm>
#include <unordered_set>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/cost/operators.h"
#include "burnish/ir/builder.h"
#include "burnish/ir/operators.h"

namespace burnish {
namespace {

// Exporters write the largest int32 or int64 for a loop that only its condition ends.
constexpr int64_t kEndless = INT32_MAX;

ValueInfo type_in(const Types& types, const std::string& value) {
  const auto found = types.find(value);
  return found == types.end() ? ValueInfo{value} : found->second;
}

ValueInfo renamed(const ValueInfo& type, const std::string& name) {
  return {name, type.dtype, type.shape};
}

// Nothing if the axis is not there.
std::optional<size_t> axis_in(const Ints& axes, size_t i, size_t rank) {
  return normalized_axis(i < axes.size() ? axes[i] : 0, rank);
}

bool keeps_going(const Graph& body) {
  const GraphIndex index(body);
  std::string value = body.outputs.at(0).name;
  while (index.producer(value) && index.producer(value)->is("Identity")) {
    value = index.producer(value)->inputs.at(0);
  }
  const Tensor* constant = index.constant(value);
  return value == body.inputs.at(1).name || (constant && constant->to_ints() == Ints{1});
}

// The evaluator knows only top graphs. So a body is typed as the continuation of the nodes before
// it, and its owner then gives way to inputs of the types that it returns.
class Typer {
 public:
  Typer(Evaluator& evaluator, std::vector<std::string>& notes)
      : evaluator_(evaluator), notes_(notes) {}

  // `probe` defines the graph's inputs, and all that it reads from outside.
  Graph type(Graph graph, Model probe) {
    // The evaluator leaves out the weights among a graph's constants, but not those in its nodes.
    lift_constant_nodes(graph);
    for (const auto& [name, tensor] : graph.constants) probe.graph.constants[name] = tensor;
    Types declared;
    for (const auto* infos : {&graph.outputs, &graph.value_infos}) {
      for (const ValueInfo& info : *infos) declared[info.name] = info;
    }
    for (Node& node : graph.nodes) {
      if (!has_known_domain(node) || !is_defined(node)) {
        stand_in(node, declared_outputs(node, declared), probe);
      } else if (has_trait(node, trait::control) &&
                 (node.is("Loop") || has_arithmetic_inside(node))) {
        stand_in(node, node.is("If") ? type_branches(node, probe) : type_loop(node, probe), probe);
      } else {
        probe.graph.nodes.push_back(node);
      }
    }
    const Types types = evaluator_.infer(probe);
    graph.value_infos.clear();
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) {
        if (types.contains(name)) graph.value_infos.push_back(types.at(name));
      }
    }
    for (ValueInfo& output : graph.outputs) output = type_in(types, output.name);
    return graph;
  }

 private:
  bool is_defined(const Node& node) const {
    if (untyped_.empty()) return true;
    return std::ranges::none_of(values_read(node),
                                [&](const std::string& name) { return untyped_.contains(name); });
  }

  static std::vector<ValueInfo> declared_outputs(const Node& node, const Types& declared) {
    std::vector<ValueInfo> types;
    for (const std::string& name : node.outputs) types.push_back(type_in(declared, name));
    return types;
  }

  void define(const ValueInfo& type, Model& probe) {
    if (type.name.empty()) return;
    if (type.dtype == DType::undefined) {
      untyped_.insert(type.name);
    } else {
      untyped_.erase(type.name);
      probe.graph.inputs.push_back(type);
    }
  }

  void stand_in(const Node& node, const std::vector<ValueInfo>& types, Model& probe) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      define(renamed(i < types.size() ? types[i] : ValueInfo(), node.outputs[i]), probe);
    }
  }

  // A scalar that follows from constants and sizes. Inference shows it as the length of a tensor
  // that is never made.
  std::optional<int64_t> known_scalar(const std::string& value, Model probe) {
    Builder build(probe);
    const std::string seed = build.fresh("seed");
    probe.graph.inputs.push_back({seed, DType::f32, fixed_dims({1})});
    const std::string tensor =
        build.node("Expand", {seed, build.reshape(build.cast(value, DType::i64), {1})});
    const auto shape = fixed_shape(type_in(evaluator_.infer(probe), tensor));
    return shape && shape->size() == 1 ? std::optional(shape->front()) : std::nullopt;
  }

  std::vector<ValueInfo> type_branches(Node& node, const Model& probe) {
    if (const auto taken = known_scalar(node.inputs.at(0), probe)) {
      node.attributes.erase(*taken != 0 ? "else_branch" : "then_branch");
    }
    std::vector<ValueInfo> results;
    for (auto& [key, attribute] : node.attributes) {
      auto* branch = std::get_if<Subgraph>(&attribute);
      if (!branch) continue;
      *branch = std::make_shared<const Graph>(type(**branch, probe));
      const std::vector<ValueInfo>& own = (*branch)->outputs;
      if (results.empty()) results = own;
      for (size_t i = 0; i < std::min(own.size(), results.size()); ++i) {
        if (results[i].shape != own[i].shape) results[i].shape.reset();
      }
    }
    return results;
  }

  std::optional<int64_t> loop_steps(const Node& node, const Graph& body, const Model& probe) {
    if (!node.has_input(0)) return std::nullopt;
    if (node.has_input(1) && (!keeps_going(body) || known_scalar(node.inputs[1], probe) != 1)) {
      return std::nullopt;
    }
    const auto steps = known_scalar(node.inputs[0], probe);
    return steps < kEndless ? steps : std::nullopt;
  }

  // A Loop's body takes the step and the condition first, and returns the condition first.
  std::vector<ValueInfo> type_loop(Node& node, Model probe) {
    Graph body = *std::get<Subgraph>(node.attributes.at("body"));
    lift_constant_nodes(body);
    const bool scans = node.is("Scan");
    const size_t first = scans ? 0 : 2;
    const size_t first_result = scans ? 0 : 1;
    const size_t end = body.inputs.size() -
                       static_cast<size_t>(scans ? node.get<int64_t>("num_scan_inputs", 0) : 0);
    const Types outer = evaluator_.infer(probe);
    std::optional<int64_t> steps;
    if (!scans) steps = loop_steps(node, body, probe);
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      ValueInfo& input = body.inputs[i];
      input = i < first
                  ? ValueInfo{input.name, i == 0 ? DType::i64 : DType::boolean, fixed_dims({})}
                  : renamed(type_in(outer, node.inputs.at(i)), input.name);
      if (i >= end && input.shape) {
        const Ints axes = node.get<Ints>("scan_input_axes", {});
        if (const auto axis = axis_in(axes, i - end, input.shape->size())) {
          if ((*input.shape)[*axis].is_fixed()) steps = (*input.shape)[*axis].size;
          input.shape->erase(input.shape->begin() + static_cast<ptrdiff_t>(*axis));
        }
      }
      define(input, probe);
    }
    body = type(std::move(body), std::move(probe));

    std::vector<ValueInfo> results;
    bool steady = true;
    for (size_t i = first_result; i < body.outputs.size(); ++i) {
      ValueInfo& result = results.emplace_back(body.outputs[i]);
      if (const size_t state = i - first_result + first; state < end) {
        if (result.shape == body.inputs.at(state).shape) continue;
        steady = steady && !fixed_shape(result);
        result.shape.reset();
      } else if (result.shape) {
        const Ints axes = node.get<Ints>("scan_output_axes", {});
        const size_t axis = axis_in(axes, state - end, result.shape->size() + 1).value_or(0);
        result.shape->insert(result.shape->begin() + static_cast<ptrdiff_t>(axis),
                             Dim{steps.value_or(-1)});
      }
    }
    if (!steady && has_arithmetic_inside(node)) {
      notes_.push_back(
          strf("The shapes in the {} that makes '{}' change; each step is counted as "
               "the first.",
               node.op, node.outputs.at(0)));
    }
    if (steps) node.attributes["steps"] = *steps;
    node.attributes["body"] = std::make_shared<const Graph>(std::move(body));
    return results;
  }

  Evaluator& evaluator_;
  std::vector<std::string>& notes_;
  std::unordered_set<std::string> untyped_;  // left out of the probe, as is all that reads them
};

}  // namespace

Graph with_types(Model model, Evaluator& evaluator, std::vector<std::string>& notes) {
  Graph graph = std::move(model.graph);
  model.graph = {.name = graph.name, .inputs = graph.inputs, .opaque = graph.opaque};
  model.functions.clear();
  try {
    return Typer(evaluator, notes).type(graph, std::move(model));
  } catch (const std::out_of_range&) {
    throw InputError(
        "a Loop, Scan or If does not match its body's inputs and outputs.\nExport the model "
        "again.");
  } catch (const RuntimeFailure& failure) {
    const std::string reason = excuse(failure);
    if (std::ranges::none_of(graph.value_infos, [](auto& info) { return !!fixed_shape(info); })) {
      throw;
    }
    notes.push_back("The shapes are those that the file declares, because inference failed: " +
                    reason);
    lift_constant_nodes(graph);
    graph.value_infos.insert(graph.value_infos.end(), graph.outputs.begin(), graph.outputs.end());
    return graph;
  }
}

}  // namespace burnish
