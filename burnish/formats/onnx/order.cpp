#include "burnish/formats/onnx/order.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::onnx {
namespace {

using Producers = std::unordered_map<std::string_view, size_t>;

std::string label(const Node& node) {
  if (!node.name.empty()) return strf("the {} node '{}'", node.op, node.name);
  return strf("the {} node that makes {}", node.op, quoted_list(node.outputs));
}

Producers find_producers(const Graph& graph) {
  std::unordered_set<std::string_view> inputs;
  for (const ValueInfo& input : graph.inputs) inputs.insert(input.name);
  Producers producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (name.empty()) continue;
      if (!producers.emplace(name, i).second || inputs.contains(name) ||
          graph.constants.contains(name)) {
        throw InputError(strf("the value '{}' is defined twice.\nExport the model again.", name));
      }
    }
  }
  return producers;
}

// Every waiting node reads another that waits, so a walk back along them ends on the cycle.
[[noreturn]] void refuse_cycle(const Graph& graph, const Producers& producers,
                               const std::vector<size_t>& waiting) {
  auto at = static_cast<size_t>(
      std::ranges::find_if(waiting, [](size_t count) { return count > 0; }) - waiting.begin());
  for (std::vector<bool> seen(waiting.size()); !seen[at];) {
    seen[at] = true;
    for (const std::string& name : values_read(graph.nodes[at])) {
      const auto found = producers.find(name);
      if (found != producers.end() && waiting[found->second] > 0) at = found->second;
    }
  }
  throw InputError(
      strf("the graph has a cycle: {} depends on its own output.\nExport the model again.",
           label(graph.nodes[at])));
}

}  // namespace

void sort_nodes(Graph& graph) {
  const size_t count = graph.nodes.size();
  const Producers producers = find_producers(graph);
  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> waiting(count);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < count; ++i) {
    for (const std::string& name : values_read(graph.nodes[i])) {
      const auto found = producers.find(name);
      if (found == producers.end()) continue;
      readers[found->second].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }

  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < count) refuse_cycle(graph, producers, waiting);

  std::vector<Node> sorted;
  sorted.reserve(count);
  for (size_t i : order) sorted.push_back(std::move(graph.nodes[i]));
  graph.nodes = std::move(sorted);
}

void require_definitions(const Graph& graph, std::unordered_set<std::string> sparse_names) {
  std::unordered_set<std::string> defined = std::move(sparse_names);
  for (const ValueInfo& input : graph.inputs) defined.insert(input.name);
  for (const auto& [name, tensor] : graph.constants) defined.insert(name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : values_read(node)) {
      if (defined.contains(name)) continue;
      throw InputError(strf("{} reads '{}', which nothing defines.\nExport the model again.",
                            label(node), name));
    }
    defined.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!output.name.empty() && defined.contains(output.name)) continue;
    throw InputError(strf("the graph returns '{}', which nothing defines.\nExport the model again.",
                          output.name));
  }
}

}  // namespace burnish::onnx
