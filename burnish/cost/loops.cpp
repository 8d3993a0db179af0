#include "burnish/cost/loops.h"

#include <algorithm>
#include <utility>

#include "burnish/base/checked.h"

namespace burnish {
namespace {

const Node* producer_of(const Graph& graph, const std::string& value) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return !node.outputs.empty() && node.outputs[0] == value;
  });
  return found == graph.nodes.end() ? nullptr : &*found;
}

bool hands_on(const Graph& body, size_t input, size_t output) {
  if (input >= body.inputs.size() || output >= body.outputs.size()) return false;
  const std::string& name = body.outputs[output].name;
  if (name == body.inputs[input].name) return true;
  const Node* maker = producer_of(body, name);
  return maker && maker->is("Identity") && maker->inputs.at(0) == body.inputs[input].name;
}

size_t position_of(const std::string& value, const Graph& graph) {
  return static_cast<size_t>(std::ranges::find(graph.inputs, value, &ValueInfo::name) -
                             graph.inputs.begin());
}

}  // namespace

// A state that the body changes is an activation, though it may start as a constant. A counter is
// not, so that the slice of a weight that it picks stays a weight.
std::vector<TracedValue> body_arguments(const Node& loop, const Graph& body,
                                        std::vector<TracedValue> operands) {
  const size_t shift = loop.is("Loop") ? 1 : 0;
  const int64_t states = std::ssize(operands) - loop.get<int64_t>("num_scan_inputs", 0);
  for (size_t i = 0; i < operands.size() && std::cmp_less(i, states); ++i) {
    if (i >= 2 * shift && hands_on(body, i, i - shift)) continue;
    const bool counts =
        i < 2 * shift || (is_integer(operands[i].dtype) && operands[i].shape == Shape());
    operands[i] = {.varies = !counts};
  }
  return operands;
}

// XLA has only the condition, which for a scan is "counter < limit".
std::optional<int64_t> step_count(const Node& loop, const std::vector<TracedValue>& operands,
                                  const std::function<TracedValue(const std::string&)>& outer) {
  if (const auto* steps = loop.find<int64_t>("steps")) return *steps;
  const auto* test = loop.find<Subgraph>("condition");
  if (!test || (*test)->outputs.empty()) return std::nullopt;
  const Graph& condition = **test;
  const Graph& body = *std::get<Subgraph>(loop.attributes.at("body"));
  const auto constant = [&](const Graph& graph, const std::string& value) {
    if (const Node* maker = producer_of(graph, value)) {
      const auto* integer = maker->find<int64_t>("integer");
      return integer ? std::optional(*integer) : std::nullopt;
    }
    const size_t place = position_of(value, graph);
    if (place == graph.inputs.size()) return outer(value).integer;
    const bool is_fixed = place < operands.size() && hands_on(body, place, place);
    return is_fixed ? operands[place].integer : std::nullopt;
  };

  const Node* less = producer_of(condition, condition.outputs[0].name);
  if (!less || less->get<std::string>("direction", "") != "LT" || less->inputs.size() != 2) {
    return std::nullopt;
  }
  const size_t counter = position_of(less->inputs[0], condition);
  if (counter >= std::min({operands.size(), body.inputs.size(), body.outputs.size()})) {
    return std::nullopt;
  }
  const Node* sum = producer_of(body, body.outputs[counter].name);
  if (!sum || sum->op != "add" || sum->inputs.size() != 2 ||
      sum->inputs[0] != body.inputs[counter].name) {
    return std::nullopt;
  }
  const auto start = operands[counter].integer;
  const auto limit = constant(condition, less->inputs[1]);
  const auto stride = constant(body, sum->inputs[1]);
  if (!start || !limit || !stride || *stride <= 0) return std::nullopt;
  const int64_t span = checked_add(*limit, checked_mul(*start, -1));
  return span <= 0 ? 0 : (span - 1) / *stride + 1;
}

}  // namespace burnish
