#include "burnish/ir/builder.h"

#include <ranges>

#include "burnish/ir/validate.h"

namespace burnish {

const Node* sort_nodes(Graph& graph) {
  enum class State : uint8_t { unseen, waiting, placed };
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) producers[name] = i;
  }
  producers.erase("");
  std::vector<State> states(graph.nodes.size());
  std::vector<size_t> order;
  std::vector<size_t> stack;
  for (size_t first = 0; first < states.size(); ++first) {
    for (stack = {first}; !stack.empty();) {
      const size_t at = stack.back();
      if (states[at] != State::unseen) {
        if (states[at] == State::waiting) order.push_back(at);
        states[at] = State::placed;
        stack.pop_back();
        continue;
      }
      states[at] = State::waiting;
      const std::vector<std::string> read = values_read(graph.nodes[at]);
      for (const std::string& value : read | std::views::reverse) {
        const auto before = producers.find(value);
        if (before == producers.end()) continue;
        if (states[before->second] == State::waiting) return &graph.nodes[at];
        if (states[before->second] == State::unseen) stack.push_back(before->second);
      }
    }
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const size_t i : order) sorted.push_back(std::move(graph.nodes[i]));
  graph.nodes = std::move(sorted);
  return nullptr;
}

std::string Builder::constant(const std::string& hint, Tensor tensor) {
  std::string name = fresh(hint);
  graph_.constants[name] = std::move(tensor);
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
  std::vector<Node>& nodes = graph_.nodes;
  std::vector<Node> taken(nodes.begin() + static_cast<ptrdiff_t>(first), nodes.end());
  nodes.resize(first);
  return taken;
}

std::string Builder::matmul(const std::string& name, const std::string& left,
                            const std::string& right, std::string output) {
  output = node("MatMul", {left, right}, {}, std::move(output));
  graph_.nodes.back().name = name;
  return output;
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
  for (size_t i = 0; i < first_new_ && !redefined_.empty(); ++i) {
    for (std::string& output : graph_.nodes[i].outputs) {
      if (redefined_.contains(output)) output = fresh(output);
    }
  }
  graph_.value_infos.clear();
  sort_nodes(graph_);
  remove_unused(graph_);
  validate(model_);
}

}  // namespace burnish
