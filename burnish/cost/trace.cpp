#include "burnish/cost/trace.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "burnish/base/checked.h"
#include "burnish/cost/layers.h"
#include "burnish/cost/loops.h"

namespace burnish {
namespace {

using Values = std::vector<TracedValue>;

// Functions that each call the next one twice unfold without end.
constexpr size_t kMostWork = 10'000'000;
constexpr size_t kLongestName = 1000;

struct Scope {
  const Scope* outer = nullptr;
  std::unordered_map<std::string, TracedValue> values;
  // What the nodes around it hand down.
  std::string prefix;
  std::optional<WidthMark> mark;
  int64_t repeats = 1;
  int64_t bytes_alive = 0;

  const TracedValue* find(const std::string& name) const {
    const auto found = values.find(name);
    if (found != values.end()) return &found->second;
    return outer ? outer->find(name) : nullptr;
  }
  TracedValue at(const std::string& name) const { return find(name) ? *find(name) : TracedValue(); }
};

std::string name_of(const Node& node, const Scope& scope) {
  const bool has_named_output = node.domain != "xla" && !node.outputs.empty();
  const std::string& unnamed = has_named_output ? node.outputs[0] : node.op;
  const std::string name = scope.prefix + (node.name.empty() ? unnamed : node.name);
  return name.substr(name.size() - std::min(name.size(), kLongestName));
}

std::optional<WidthMark> mark_of(const Node& node, const Scope& scope) {
  auto own = find_mark(node.name);
  if (!own) own = find_mark(node.get<std::string>("op_type", ""));
  return own ? own : scope.mark;
}

// The position of the last node that reads each value. The graph's outputs outlive all nodes.
std::unordered_map<std::string, size_t> last_reads(const Graph& graph) {
  std::unordered_map<std::string, size_t> last;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    // XLA's bodies are shared, and are handed what they read.
    for (const auto& name : node.domain == "xla" ? node.inputs : values_read(node)) last[name] = i;
  }
  for (const ValueInfo& output : graph.outputs) last[output.name] = graph.nodes.size();
  return last;
}

// The activations' scales that are found in each call, for a whole tensor or for each row.
std::set<std::string> measured_scales(const Graph& graph) {
  std::set<std::string> scales;
  std::unordered_map<std::string, std::string> divisors;  // by quotient
  for (const Node& node : graph.nodes) {
    if (node.is("DynamicQuantizeLinear") && node.outputs.size() > 1) scales.insert(node.outputs[1]);
    if (node.is("Div") && node.has_input(1) && !node.outputs.empty())
      divisors[node.outputs[0]] = node.inputs[1];
    if (node.is("QuantizeLinear") && node.has_input(0) && divisors.contains(node.inputs[0]))
      scales.insert(divisors.at(node.inputs[0]));
  }
  return scales;
}

class Tracer {
 public:
  CostTrace run(const Graph& graph, const std::set<std::string>& weights) && {
    Values inputs;
    for (const ValueInfo& input : graph.inputs) {
      inputs.push_back(weights.contains(input.name)
                           ? store(input, trace_.stored)
                           : TracedValue{input.dtype, fixed_shape(input), true});
    }
    walk(graph, inputs, {});
    if (sizes_missing_) {
      trace_.notes.emplace_back("The peak leaves out activations whose size is not known.");
    }
    return std::move(trace_);
  }

 private:
  Values walk(const Graph& graph, const Values& inputs, Scope scope) {
    const auto last = last_reads(graph);
    const std::set<std::string> scales = measured_scales(graph);
    std::vector<int64_t> freed(graph.nodes.size() + 1);
    const auto keep_alive = [&](const std::string& name, const TracedValue& value, size_t from) {
      if (!value.varies) return;
      sizes_missing_ = sizes_missing_ || (!value.shape && last.contains(name));
      scope.bytes_alive = checked_add(scope.bytes_alive, value.bytes());
      freed[last.contains(name) ? std::max(from, last.at(name)) : from] += value.bytes();
    };
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const ValueInfo& input = graph.inputs[i];
      TracedValue& value = scope.values[input.name] = i < inputs.size() ? inputs[i] : TracedValue();
      value.dtype = input.dtype;
      value.shape = fixed_shape(input);
      if (!scope.outer) keep_alive(input.name, value, 0);
    }
    for (const auto& [name, tensor] : graph.constants) {
      scope.values[name] = constant(&tensor, {name, tensor.dtype(), fixed_dims(tensor.shape())});
      if (is_integer(tensor.dtype()) && bit_width(tensor.dtype()) <= 16 && tensor.size() == 1) {
        scope.values[name].integer = tensor.to_ints()[0];
      }
    }
    std::unordered_map<std::string, const ValueInfo*> types;
    for (const ValueInfo& info : graph.value_infos) types[info.name] = &info;
    spend(graph.inputs.size() + graph.outputs.size() + graph.value_infos.size() + 1);

    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      Values operands;
      for (const std::string& name : node.inputs) {
        spend(operands.emplace_back(scope.at(name)).sources.size() + 1);
      }
      const Values results = results_of(node, operands, scope);
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        const std::string& name = node.outputs[k];
        if (name.empty()) continue;
        const ValueInfo type = types.contains(name) ? *types.at(name) : ValueInfo();
        const bool is_literal = node.domain == "xla" && node.op == "constant";
        TracedValue& value = scope.values[name] = is_literal ? constant(&node, type) : results[k];
        value.dtype = type.dtype;
        value.shape = fixed_shape(type);
        value.narrowed_to = std::min(value.narrowed_to, bit_width(value.dtype));
        value.is_scale = value.varies && scales.contains(name);
        if (const auto* integer = node.find<int64_t>("integer")) value.integer = *integer;
        keep_alive(name, value, i);
      }
      trace_.peak_bytes = std::max(trace_.peak_bytes, scope.bytes_alive);
      count(node, operands, scope);
      scope.bytes_alive -= freed[i];
    }
    Values outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(scope.at(output.name));
    return outputs;
  }

  void spend(size_t work) {
    work_ += work;
    if (work_ <= kMostWork) return;
    throw Unsupported(
        strf("the model unfolds to more than {} values.\nCount its parts one by one.", kMostWork));
  }

  // Stored once, however often its function is called.
  TracedValue constant(const void* identity, const ValueInfo& type) {
    const auto [found, is_new] = constants_.try_emplace(identity);
    if (is_new) found->second = store(type, trace_.stored);
    return found->second;
  }

  void count(const Node& node, const Values& operands, const Scope& scope) {
    if (!does_arithmetic(node)) return;
    const auto products = products_of(node, [&](const std::string& name) -> const Shape* {
      const TracedValue* value = scope.find(name);
      return value && value->shape ? &*value->shape : nullptr;
    });
    if (!products) {
      const bool standard = node.domain.empty() || node.domain == "xla";
      const std::string op = node.get<std::string>("target", node.op);
      trace_.uncounted.push_back((standard ? op : node.domain + "." + node.op) +
                                 (has_product_rule(node) ? " of unknown size" : ""));
      return;
    }
    const auto result = std::ranges::find_if_not(node.outputs, &std::string::empty);
    const DType dtype = result == node.outputs.end() ? DType::undefined : scope.at(*result).dtype;
    for (const Product& product : *products) {
      spend(kLongestName / 100);
      TracedLayer traced = layer_of(product, operands, dtype, mark_of(node, scope), trace_.stored);
      traced.layer.name = name_of(node, scope) + (product.part.empty() ? "" : "/" + product.part);
      traced.layer.op = node.op;
      traced.multiplications = checked_mul(traced.multiplications, scope.repeats);
      traced.activation_bytes = scope.bytes_alive;
      trace_.layers.push_back(std::move(traced));
    }
  }

  Values results_of(const Node& node, const Values& operands, const Scope& scope) {
    Values results;
    Scope inner{&scope, {}, "", mark_of(node, scope), scope.repeats, scope.bytes_alive};
    if (node.domain == "xla")
      inner.prefix = node.op == "call" ? name_of(node, scope) + "/" : scope.prefix;
    if (node.is("Loop") || node.is("Scan") || node.op == "while") {
      results = loop(node, operands, std::move(inner));
    } else if (node.is("If") || node.op == "conditional") {
      results = costliest_branch(node, operands, inner);
    } else if (const auto* body = node.find<Subgraph>("body"); body && node.op == "call") {
      results = walk(**body, operands, std::move(inner));
    } else {
      if (has_arithmetic_inside(node)) trace_.uncounted.push_back("the body of " + node.op);
      results.assign(node.outputs.size(), result_of(node, operands, trace_.stored));
      if (!subgraphs(node).empty()) results.clear();
    }
    results.resize(node.outputs.size(), TracedValue{.varies = true});
    return results;
  }

  Values loop(const Node& node, const Values& operands, Scope inner) {
    const auto* body = node.find<Subgraph>("body");
    if (!body) return {};
    const auto steps =
        step_count(node, operands, [&](const std::string& name) { return inner.at(name); });
    if (steps) inner.repeats = checked_mul(inner.repeats, *steps);
    spend(operands.size() * (*body)->nodes.size() / 100);
    const Values arguments = body_arguments(node, **body, operands);
    const std::string name = name_of(node, *inner.outer);
    const size_t before = trace_.layers.size();
    if (const auto* test = node.find<Subgraph>("condition")) walk(**test, arguments, inner);
    Values results = walk(**body, arguments, std::move(inner));
    if (!steps && trace_.layers.size() > before) {
      trace_.uncounted.push_back(
          strf("the steps after the first of {} '{}', whose length is not fixed", node.op, name));
    }
    if (node.is("Loop") && !results.empty()) results.erase(results.begin());
    return results;
  }

  // XLA's branches take the operands after the index: a run of their own each.
  Values costliest_branch(const Node& node, const Values& operands, const Scope& inner) {
    const auto before = std::ssize(trace_.layers);
    std::vector<TracedLayer> costliest;
    int64_t most = -1;
    int64_t least = INT64_MAX;
    Values results;
    size_t next = 1;
    for (const Graph* branch : subgraphs(node)) {
      Values arguments;
      while (arguments.size() < branch->inputs.size() && next < operands.size()) {
        arguments.push_back(operands[next++]);
      }
      results = walk(*branch, arguments, inner);
      int64_t sum = 0;
      for (auto layer = trace_.layers.begin() + before; layer != trace_.layers.end(); ++layer) {
        sum = checked_add(sum, layer->multiplications);
      }
      if (sum > most) costliest.assign(trace_.layers.begin() + before, trace_.layers.end());
      most = std::max(most, sum);
      least = std::min(least, sum);
      trace_.layers.erase(trace_.layers.begin() + before, trace_.layers.end());
    }
    trace_.layers.insert(trace_.layers.end(), costliest.begin(), costliest.end());
    if (most > least) {
      trace_.notes.push_back(strf("Only the costliest branch of {} '{}' is counted.", node.op,
                                  name_of(node, *inner.outer)));
    }
    return subgraphs(node).size() == 1 ? results : Values();
  }

  CostTrace trace_;
  std::map<const void*, TracedValue> constants_;
  size_t work_ = 0;
  bool sizes_missing_ = false;
};

}  // namespace

CostTrace trace_of(const Graph& graph, const std::set<std::string>& weights) {
  return Tracer().run(graph, weights);
}

}  // namespace burnish
