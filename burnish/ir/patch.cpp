#include "burnish/ir/patch.h"

#include <algorithm>

namespace burnish {
namespace {

class Patcher {
 public:
  explicit Patcher(const GraphIndex& index) : index_(index) {
    for (const Node& node : index.graph().nodes) {
      const std::vector<const Graph*> bodies = subgraphs(node);
      if (bodies.empty()) continue;
      Node without_inputs = node;
      without_inputs.inputs.clear();
      for (std::string& name : values_read(without_inputs)) captured_.insert(std::move(name));
      for (const Graph* body : bodies) {
        for_each_graph(*body, [&](const Graph& part) {
          for (const Node& inner : part.nodes) {
            local_.insert(inner.outputs.begin(), inner.outputs.end());
          }
        });
      }
    }
    local_.erase("");
  }

  bool add(Patch patch) {
    if (must_skip(patch)) return false;
    for (const auto& [value, original] : patch.aliases) {
      const std::string target = current_name(original);
      if (!is_pinned(value)) {
        renamed_[value] = target;
      } else if (can_rename(target)) {
        renamed_[target] = value;
      } else {
        patch.nodes.push_back({"Identity", {target}, {value}});
      }
    }
    constants_.merge(patch.constants);
    if (patch.replaced) replacements_[patch.replaced] = std::move(patch.nodes);
    return true;
  }

  void commit(Graph& graph) {
    std::vector<Node> nodes;
    nodes.reserve(graph.nodes.size());
    const auto append = [&](Node& node) {
      for (std::string& name : node.inputs) name = current_name(std::move(name));
      for (std::string& name : node.outputs) name = current_name(std::move(name));
      nodes.push_back(std::move(node));
    };
    for (Node& node : graph.nodes) {
      if (const auto found = replacements_.find(&node); found != replacements_.end()) {
        std::ranges::for_each(found->second, append);
      } else {
        append(node);
      }
    }
    graph.nodes = std::move(nodes);
    for (auto& [name, tensor] : constants_) graph.constants[current_name(name)] = std::move(tensor);
    remove_unused(graph);
  }

 private:
  bool is_pinned(const std::string& value) const {
    return index_.is_output(value) || captured_.contains(value);
  }

  bool can_rename(const std::string& value) const {
    return index_.producer(value) != nullptr && !is_pinned(value);
  }

  std::string current_name(std::string value) const {
    for (auto next = renamed_.find(value); next != renamed_.end(); next = renamed_.find(value)) {
      value = next->second;
    }
    return value;
  }

  bool must_skip(const Patch& patch) const {
    const Node* node = patch.replaced;
    if (!node) {
      return std::ranges::any_of(patch.aliases,
                                 [&](const auto& alias) { return is_pinned(alias.first); });
    }
    if (replacements_.contains(node) || replacements_.contains(patch.absorbed)) return true;
    // Defining such a name any earlier would define it twice in the subgraph's scope.
    if (std::ranges::any_of(node->outputs,
                            [&](const auto& name) { return local_.contains(name); })) {
      return true;
    }
    if (!node->is("Identity") || patch.aliases.size() != 1) return false;
    const auto& [value, original] = *patch.aliases.begin();
    return is_pinned(value) && !can_rename(current_name(original));
  }

  const GraphIndex& index_;
  std::unordered_set<std::string> captured_;
  std::unordered_set<std::string> local_;
  std::unordered_map<std::string, std::string> renamed_;
  std::unordered_map<const Node*, std::vector<Node>> replacements_;
  TensorMap constants_;
};

}  // namespace

int apply_patches(Graph& graph, const GraphIndex& index, std::vector<Patch> patches) {
  if (patches.empty()) return 0;
  Patcher patcher(index);
  int applied = 0;
  for (Patch& patch : patches) applied += patcher.add(std::move(patch)) ? 1 : 0;
  if (applied > 0) patcher.commit(graph);
  return applied;
}

}  // namespace burnish
