// Equal constants, and equal nodes on the same inputs.

#include <map>

#include <algorithm>
#include <tuple>
#include "burnish/ir/operators.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// Unlike a hash, this reads two tensors only up to their first difference.
struct ByContent {
  bool operator()(const Tensor* a, const Tensor* b) const {
    if (a->dtype() != b->dtype()) return a->dtype() < b->dtype();
    if (a->shape() != b->shape()) return a->shape() < b->shape();
    return a->data() != b->data() && a->bytes() < b->bytes();
  }
};

}  // namespace

int merge_constants(PassContext& context) {
  std::map<const Tensor*, std::string, ByContent> first_names;
  std::vector<Patch> patches;
  for (const auto& [name, tensor] : context.graph().constants) {
    if (context.index().is_input(name) || tensor.dtype() == DType::string) continue;
    const auto [first, is_new] = first_names.try_emplace(&tensor, name);
    if (!is_new) patches.push_back({.aliases = {{name, first->second}}});
  }
  return context.apply(std::move(patches));
}

int merge_nodes(PassContext& context) {
  // By the operator, its inputs, and which of its outputs are wanted.
  using Key = std::tuple<std::string, std::vector<std::string>, std::vector<bool>>;
  std::map<Key, std::vector<const Node*>> earlier;
  std::unordered_map<std::string, std::string> merged;  // so that equal chains merge in one sweep
  std::vector<Patch> patches;
  for (const Node& node : context.graph().nodes) {
    if (!is_pure(node)) continue;
    std::vector<std::string> inputs = node.inputs;
    for (std::string& name : inputs) {
      if (merged.contains(name)) name = merged.at(name);
    }
    std::vector<bool> wanted;
    for (const std::string& name : node.outputs) wanted.push_back(!name.empty());
    std::vector<const Node*>& alike = earlier[{node.op, inputs, wanted}];
    const auto first = std::ranges::find(alike, node.attributes, &Node::attributes);
    if (first == alike.end()) {
      alike.push_back(&node);
      continue;
    }
    Patch patch{.replaced = &node};
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) patch.aliases[node.outputs[i]] = (*first)->outputs[i];
    }
    merged.insert(patch.aliases.begin(), patch.aliases.end());
    patches.push_back(std::move(patch));
  }
  return context.apply(std::move(patches));
}

}  // namespace burnish
