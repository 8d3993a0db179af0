#include "burnish/ir/index.h"

namespace burnish {

GraphIndex::GraphIndex(const Graph& graph) : graph_(graph) {
  for (const ValueInfo& input : graph.inputs) inputs_.insert(input.name);
  for (const ValueInfo& output : graph.outputs) outputs_.insert(output.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) producers_[name] = &node;
    }
    for (const std::string& name : values_read(node)) {
      auto& readers = readers_[name];
      if (readers.empty() || readers.back() != &node) readers.push_back(&node);
    }
  }
}

const Node* GraphIndex::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : found->second;
}

const std::vector<const Node*>& GraphIndex::readers(const std::string& value) const {
  const auto found = readers_.find(value);
  return found == readers_.end() ? nobody_ : found->second;
}

const Node* GraphIndex::sole_reader(const std::string& value) const {
  const auto& nodes = readers(value);
  return nodes.size() == 1 && !is_output(value) ? nodes.front() : nullptr;
}

const Tensor* GraphIndex::constant(const std::string& value) const {
  const auto found = graph_.constants.find(value);
  return found == graph_.constants.end() || is_input(value) ? nullptr : &found->second;
}

Names::Names(const Graph& graph) {
  for_each_graph(graph, [&](const Graph& part) {
    for (const ValueInfo& input : part.inputs) taken_.insert(input.name);
    for (const auto& [name, tensor] : part.constants) taken_.insert(name);
    for (const Node& node : part.nodes) {
      taken_.insert(node.name);
      taken_.insert(node.inputs.begin(), node.inputs.end());
      taken_.insert(node.outputs.begin(), node.outputs.end());
    }
  });
  taken_.insert("");
}

std::string Names::fresh(const std::string& hint) {
  std::string name = hint;
  while (!taken_.insert(name).second) name = hint + "_" + std::to_string(++next_suffix_[hint]);
  return name;
}

}  // namespace burnish
