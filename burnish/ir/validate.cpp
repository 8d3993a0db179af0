#include "burnish/ir/validate.h"

#include <unordered_set>

#include "burnish/base/format.h"

namespace burnish {
namespace {

struct Scope {
  const Scope* outer;
  std::unordered_set<std::string_view> values;

  bool sees(std::string_view name) const {
    return values.contains(name) || (outer && outer->sees(name));
  }
};

std::string label(const Node& node) {
  if (!node.name.empty()) return strf("{} node '{}'", node.op, node.name);
  return strf("the {} node that makes {}", node.op, quoted_list(node.outputs));
}

std::optional<std::string> find_defect(const Graph& graph, const Scope* outer) {
  Scope scope{outer, {}};
  for (const ValueInfo& input : graph.inputs) {
    if (input.name.empty()) return "an input has no name.";
    if (!scope.values.insert(input.name).second) {
      return strf("the input '{}' is declared twice.", input.name);
    }
  }
  if (graph.constants.contains("")) return "a constant has no name.";
  for (const auto& [name, tensor] : graph.constants) scope.values.insert(name);

  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !scope.sees(name)) {
        return strf("{} reads '{}', which is not defined before it.", label(node), name);
      }
    }
    for (const Graph* body : subgraphs(node)) {
      if (const auto defect = find_defect(*body, &scope)) {
        return strf("in a subgraph of {}, {}", label(node), *defect);
      }
    }
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      if (scope.sees(name)) return strf("{} defines '{}' a second time.", label(node), name);
      scope.values.insert(name);
    }
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!scope.sees(output.name)) return strf("the output '{}' is not defined.", output.name);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_defect(const Model& model) {
  return find_defect(model.graph, nullptr);
}

}  // namespace burnish
