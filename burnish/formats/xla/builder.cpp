#include "burnish/formats/xla/builder.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::xla {
namespace {

constexpr size_t kSharedBytes = 128;
constexpr size_t kMostNodes = 2'000'000;

std::string key_of(const std::string& op, const Inputs& inputs, const Attributes& attributes) {
  std::string key = op;
  for (const std::string& input : inputs) key += '\0' + input;
  for (const auto& [name, value] : attributes) {
    key += '\0' + name;
    if (const auto* number = std::get_if<int64_t>(&value)) key += strf("{}", *number);
    if (const auto* number = std::get_if<float>(&value)) key += strf("{}", *number);
    if (const auto* list = std::get_if<Ints>(&value)) key += to_string(*list);
    if (const auto* text = std::get_if<std::string>(&value)) key += *text;
  }
  return key;
}

}  // namespace

std::string Builder::add(const std::string& op, Inputs inputs, Attributes attributes) {
  const std::string key = key_of(op, inputs, attributes);
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.made.find(key); found != scope.made.end()) return found->second;
  }
  return scopes_.back().made[key] = add_node(op, std::move(inputs), std::move(attributes), 1)[0];
}

Inputs Builder::add_node(const std::string& op, Inputs inputs, Attributes attributes,
                         size_t outputs) {
  if (nodes_.size() == kMostNodes) {
    throw Unsupported(strf("the model unfolds to over {} nodes", kMostNodes));
  }
  Node& node = nodes_.emplace_back(Node{op, std::move(inputs), {}, std::move(attributes)});
  node.name = fresh(label_.empty() ? op : label_ + "/" + op);
  for (size_t i = 0; i < outputs; ++i) {
    producers_[node.outputs.emplace_back(fresh(op + "_out"))] = &node;
  }
  scopes_.back().nodes.push_back(&node);
  return node.outputs;
}

std::string Builder::constant(Tensor tensor, const std::string& hint) {
  std::string unshared;
  const bool small = tensor.bytes().size() <= kSharedBytes;
  std::string& name =
      small ? scopes_.front().made[describe(tensor) + std::string(tensor.bytes())] : unshared;
  if (name.empty()) constants_[name = fresh(hint)] = std::move(tensor);
  return name;
}

std::string Builder::ints(const Ints& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

std::string Builder::number(double value, DType dtype) {
  return constant(Tensor::scalar(value).cast(dtype));
}

const Tensor* Builder::constant_of(const std::string& name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? nullptr : &found->second;
}

std::optional<double> Builder::number_of(const std::string& name) const {
  const Tensor* tensor = constant_of(name);
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return tensor->to_doubles().front();
}

const Node* Builder::producer(const std::string& name, std::string_view op) const {
  const auto found = producers_.find(name);
  return found != producers_.end() && found->second->op == op ? found->second : nullptr;
}

Graph Builder::close(std::vector<ValueInfo> inputs, std::vector<ValueInfo> outputs,
                     const Inputs& results) {
  Graph graph{fresh("graph"), std::move(inputs), std::move(outputs)};
  for (const Node* node : scopes_.back().nodes) graph.nodes.push_back(*node);
  // A result may be an input, a constant, an outer value or a repeat.
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    graph.nodes.push_back(
        {"Identity", {results.at(i)}, {graph.outputs[i].name}, {}, fresh("result")});
  }
  scopes_.pop_back();
  if (scopes_.empty()) graph.constants = std::move(constants_);
  remove_unused(graph);
  return graph;
}

}  // namespace burnish::xla
