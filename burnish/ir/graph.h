#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "burnish/ir/tensor.h"
#include "burnish/ir/value_info.h"

// Values are known by name. Tensors and subgraphs are shared and immutable, so a copy of a model
// costs only its nodes. Members named `opaque` hold the ONNX fields that Burnish does not
// interpret, as they stood on the wire.

namespace burnish {

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;

// A whole AttributeProto of a kind that no pass reads.
struct OpaqueAttribute {
  std::string bytes;

  bool operator==(const OpaqueAttribute&) const = default;
};

using Attribute = std::variant<int64_t, float, std::string, Tensor, Subgraph, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, OpaqueAttribute>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string op;
  std::vector<std::string> inputs;  // an empty name is an omitted optional input
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string name;
  std::string domain;  // empty for ONNX's own operators
  std::string opaque;
  // How the engine is to compute it, which other runtimes ignore. A file has it in the node's
  // metadata.
  std::string method;

  bool is(std::string_view standard_op) const { return domain.empty() && op == standard_op; }
  bool has_input(size_t index) const { return index < inputs.size() && !inputs[index].empty(); }

  // Null if the attribute is absent or of another type.
  template <typename T>
  const T* find(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <typename T>
  T get(std::string_view key, const std::type_identity_t<T>& fallback) const {
    const T* value = find<T>(key);
    return value ? *value : fallback;
  }
};

struct Graph {
  std::string name;
  std::vector<ValueInfo> inputs;  // may name a constant, which is then the input's default
  std::vector<ValueInfo> outputs;
  TensorMap constants;
  std::vector<Node> nodes;             // in topological order
  std::vector<ValueInfo> value_infos;  // as the file declared them; passes drop them
  std::string opaque;
};

struct Model {
  Graph graph;
  int64_t ir_version = 8;
  std::map<std::string, int64_t> opsets;  // by domain; ONNX's own is ""
  std::vector<std::string> functions;     // each a FunctionProto
  std::string opaque;

  int64_t opset() const;
};

std::vector<const Graph*> subgraphs(const Node& node);
// Visits the graph and every graph nested in it.
void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit);
// The node's inputs, and the outer values that its subgraphs capture.
std::vector<std::string> values_read(const Node& node);
// Drops the nodes and constants that no output depends on. Returns whether there were any.
bool remove_unused(Graph& graph);
// Bytes of all constants and tensor attributes, in subgraphs too.
uint64_t weight_bytes(const Graph& graph);

}  // namespace burnish
