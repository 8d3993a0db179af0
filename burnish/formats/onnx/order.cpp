#include "burnish/formats/onnx/order.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/builder.h"

namespace burnish::onnx {
namespace {

std::string label(const Node& node) {
  if (!node.name.empty()) return strf("the {} node '{}'", node.op, node.name);
  return strf("the {} node that makes {}", node.op, quoted_list(node.outputs));
}

}  // namespace

void order_nodes(Graph& graph) {
  std::unordered_set<std::string_view> defined;
  for (const ValueInfo& input : graph.inputs) defined.insert(input.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && (!defined.insert(name).second || graph.constants.contains(name)))
        throw InputError(strf("the value '{}' is defined twice.\nExport the model again.", name));
    }
  }
  if (const Node* node = sort_nodes(graph)) {
    throw InputError(
        strf("the graph has a cycle: {} depends on its own output.\nExport the model again.",
             label(*node)));
  }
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
