#include "burnish/passes/builder.h"

#include <ranges>

#include "burnish/ir/validate.h"

namespace burnish {
namespace {

// Keeps the order where it is already right.
void sort_nodes(Graph& graph) {
  enum class State { unseen, waiting, placed };
  std::vector<State> states(graph.nodes.size());
  std::vector<Node> sorted;
  const GraphIndex index(graph);
  std::vector<size_t> stack;
  for (size_t first = 0; first < states.size(); ++first) {
    for (stack = {first}; !stack.empty();) {
      const size_t at = stack.back();
      if (states[at] != State::unseen) {
        if (states[at] == State::waiting) sorted.push_back(graph.nodes[at]);
        states[at] = State::placed;
        stack.pop_back();
        continue;
      }
      states[at] = State::waiting;
      const std::vector<std::string> read = values_read(graph.nodes[at]);
      for (const std::string& value : read | std::views::reverse) {
        const Node* producer = index.producer(value);
        if (!producer) continue;
        const auto before = static_cast<size_t>(producer - graph.nodes.data());
        if (states[before] == State::unseen) stack.push_back(before);
      }
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace

std::string Builder::constant(const std::string& hint, Tensor tensor) {
  std::string name = fresh(hint);
  model_.graph.constants[name] = std::move(tensor);
  return name;
}

std::string Builder::ints(const Ints& values) {
  return constant("ints", Tensor::of<int64_t>({std::ssize(values)}, values));
}

std::string Builder::node(const std::string& op, std::vector<std::string> inputs,
                          Attributes attributes, std::string output) {
  if (output.empty()) output = fresh(op);
  append({op, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

std::vector<Node> Builder::take_nodes(size_t first) {
  std::vector<Node>& nodes = model_.graph.nodes;
  std::vector<Node> taken(nodes.begin() + static_cast<ptrdiff_t>(first), nodes.end());
  nodes.resize(first);
  return taken;
}

std::string Builder::along(const std::string& op, const std::string& value, const Ints& axes,
                           Attributes attributes) {
  const int64_t as_input = op == "ReduceSum" || !op.starts_with("Reduce") ? 13 : 18;
  if (model_.opset() >= as_input) return node(op, {value, ints(axes)}, std::move(attributes));
  attributes["axes"] = axes;
  return node(op, {value}, std::move(attributes));
}

std::string Builder::slice(const std::string& value, int64_t axis, int64_t start, int64_t end) {
  return node("Slice", {value, ints({start}), ints({end}), ints({axis})});
}

std::string Builder::transpose(const std::string& value, const Ints& perm) {
  return node("Transpose", {value}, {{"perm", perm}});
}

std::string Builder::reshape(const std::string& value, const Ints& shape) {
  return node("Reshape", {value, ints(shape)});
}

std::string Builder::cast(const std::string& value, DType dtype) {
  return node("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

void Builder::finish() {
  Graph& graph = model_.graph;
  for (size_t i = 0; i < first_new_ && !redefined_.empty(); ++i) {
    for (std::string& output : graph.nodes[i].outputs) {
      if (redefined_.contains(output)) output = fresh(output);
    }
  }
  graph.value_infos.clear();
  sort_nodes(graph);
  remove_unused(graph);
  validate(model_);
}

}  // namespace burnish
