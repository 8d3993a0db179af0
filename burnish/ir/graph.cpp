#include "burnish/ir/graph.h"

#include <algorithm>
#include <unordered_set>

namespace burnish {

int64_t Model::opset() const {
  const auto found = opsets.find("");
  return found == opsets.end() ? 0 : found->second;
}

std::vector<const Graph*> subgraphs(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [key, value] : node.attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const Graph* body : subgraphs(node)) for_each_graph(*body, visit);
  }
}

std::vector<std::string> values_read(const Node& node) {
  std::vector<std::string> names;
  for (const std::string& name : node.inputs) {
    if (!name.empty()) names.push_back(name);
  }
  for (const Graph* body : subgraphs(node)) {
    std::unordered_set<std::string> known;
    const auto read = [&](const std::string& name) {
      if (known.insert(name).second) names.push_back(name);
    };
    for (const ValueInfo& input : body->inputs) known.insert(input.name);
    for (const auto& [name, tensor] : body->constants) known.insert(name);
    for (const Node& inner : body->nodes) {
      std::ranges::for_each(values_read(inner), read);
      known.insert(inner.outputs.begin(), inner.outputs.end());
    }
    for (const ValueInfo& output : body->outputs) read(output.name);
  }
  return names;
}

bool remove_unused(Graph& graph) {
  std::unordered_set<std::string> live;
  for (const ValueInfo& output : graph.outputs) live.insert(output.name);
  for (const ValueInfo& input : graph.inputs) live.insert(input.name);

  const size_t before = graph.nodes.size() + graph.constants.size();
  std::vector<Node> kept;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    if (std::ranges::none_of(node.outputs, [&](const auto& name) { return live.contains(name); })) {
      continue;
    }
    for (std::string& name : values_read(node)) live.insert(std::move(name));
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.constants, [&](const auto& entry) { return !live.contains(entry.first); });
  return graph.nodes.size() + graph.constants.size() != before;
}

uint64_t weight_bytes(const Graph& graph) {
  uint64_t bytes = 0;
  for_each_graph(graph, [&](const Graph& part) {
    for (const auto& [name, tensor] : part.constants) bytes += tensor.bytes().size();
    for (const Node& node : part.nodes) {
      for (const auto& [key, value] : node.attributes) {
        if (const auto* tensor = std::get_if<Tensor>(&value)) bytes += tensor->bytes().size();
      }
    }
  });
  return bytes;
}

}  // namespace burnish
