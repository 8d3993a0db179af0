// Equal constants, and equal nodes on the same inputs.

#include <map>

#include "burnish/passes/exact/inputs.h"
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

// Spells out a computation. Each part follows its length, so equal keys mean equal parts.
class Key {
 public:
  void add(std::string_view part) { (text_ += std::to_string(part.size()) + ":") += part; }

  // Returns false for a kind of attribute that no pure operator has.
  bool add_attribute(const Attribute& value) {
    add(std::to_string(value.index()));
    if (const auto* number = std::get_if<int64_t>(&value)) return add_bytes(number, 1);
    if (const auto* number = std::get_if<float>(&value)) return add_bytes(number, 1);
    if (const auto* list = std::get_if<Ints>(&value)) return add_bytes(list->data(), list->size());
    if (const auto* list = std::get_if<std::vector<float>>(&value)) {
      return add_bytes(list->data(), list->size());
    }
    if (const auto* text = std::get_if<std::string>(&value)) {
      return add_bytes(text->data(), text->size());
    }
    const auto* tensor = std::get_if<Tensor>(&value);
    if (!tensor || !is_numeric(tensor->dtype())) return false;
    add(describe(*tensor));
    add(tensor->bytes());
    return true;
  }

  const std::string& text() const { return text_; }

 private:
  template <typename T>
  bool add_bytes(const T* values, size_t count) {
    add({reinterpret_cast<const char*>(values), count * sizeof(T)});
    return true;
  }

  std::string text_;
};

using Aliases = std::unordered_map<std::string, std::string>;

std::optional<std::string> key_of(const Node& node, const Aliases& merged) {
  Key key;
  key.add(node.op);
  key.add(std::to_string(node.inputs.size()));
  for (const std::string& name : node.inputs) {
    const auto found = merged.find(name);
    key.add(found == merged.end() ? name : found->second);
  }
  std::string outputs;
  for (const std::string& name : node.outputs) outputs += name.empty() ? '-' : '+';
  key.add(outputs);
  for (const auto& [name, value] : node.attributes) {
    key.add(name);
    if (!key.add_attribute(value)) return std::nullopt;
  }
  return key.text();
}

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
  std::unordered_map<std::string, const Node*> first_nodes;
  Aliases merged;  // so that equal chains merge in one sweep
  std::vector<Patch> patches;
  for (const Node& node : context.graph().nodes) {
    const auto key = is_pure(node) ? key_of(node, merged) : std::nullopt;
    if (!key) continue;
    const auto [first, is_new] = first_nodes.try_emplace(*key, &node);
    if (is_new) continue;
    Patch patch{.replaced = &node};
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) patch.aliases[node.outputs[i]] = first->second->outputs[i];
    }
    merged.insert(patch.aliases.begin(), patch.aliases.end());
    patches.push_back(std::move(patch));
  }
  return context.apply(std::move(patches));
}

}  // namespace burnish
