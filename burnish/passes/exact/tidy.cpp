// Dead nodes and Constant nodes, in the top graph and in subgraphs.

#include "burnish/ir/operators.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

std::optional<Patch> lifted(const Node& node) {
  const auto value = node.is("Constant") ? value_attribute(node) : std::nullopt;
  if (!value || node.outputs.size() != 1) return std::nullopt;
  return Patch{.replaced = &node, .constants = {{node.outputs[0], *value}}};
}

std::optional<Patch> with_tidy_bodies(const Node& node);

bool tidy_body(Graph& body) {
  const bool had_unused = remove_unused(body);
  const GraphIndex index(body);
  std::vector<Patch> patches;
  for (const Node& node : body.nodes) {
    // Runtimes expect a node behind each output of a body.
    const bool is_result = !node.outputs.empty() && index.is_output(node.outputs[0]);
    auto patch = node.is("Constant") && !is_result ? lifted(node) : with_tidy_bodies(node);
    if (patch) patches.push_back(std::move(*patch));
  }
  return apply_patches(body, index, std::move(patches)) > 0 || had_unused;
}

std::optional<Patch> with_tidy_bodies(const Node& node) {
  if (!has_trait(node, trait::control)) return std::nullopt;
  Node tidy = node;
  bool changed = false;
  for (auto& [key, value] : tidy.attributes) {
    auto* body = std::get_if<Subgraph>(&value);
    if (!body) continue;
    Graph copy = **body;
    if (!tidy_body(copy)) continue;
    copy.value_infos.clear();
    *body = std::make_shared<const Graph>(std::move(copy));
    changed = true;
  }
  if (!changed) return std::nullopt;
  return Patch{.replaced = &node, .nodes = {std::move(tidy)}};
}

}  // namespace

int remove_dead_nodes(PassContext& context) {
  const auto size = [](const Graph& graph) { return graph.nodes.size() + graph.constants.size(); };
  Graph graph = context.graph();
  if (!remove_unused(graph)) return 0;
  const size_t removed = size(context.graph()) - size(graph);
  context.replace_graph(std::move(graph));
  return static_cast<int>(removed);
}

std::optional<Patch> lift_constant(const Node& node, PassContext& /*context*/) {
  return lifted(node);
}

std::optional<Patch> tidy_subgraphs(const Node& node, PassContext& /*context*/) {
  return with_tidy_bodies(node);
}

}  // namespace burnish
