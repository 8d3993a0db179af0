#include "burnish/formats/onnx/encode.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/fields.h"
#include "burnish/formats/onnx/tensor_proto.h"
#include "burnish/formats/onnx/value_info_proto.h"

namespace burnish::onnx {
namespace {

// Shape inference reads small tensors, and cannot reach external ones.
constexpr size_t kSmallestExternal = 1024;
constexpr uint64_t kProtobufLimit = std::numeric_limits<int32_t>::max();
// Leaves room for the nodes.
constexpr uint64_t kInlineWeightLimit = kProtobufLimit - (uint64_t{64} << 20);

// Either may be empty.
struct Stores {
  Store initializers;
  Store attributes;
};

// The doc strings and metadata that decode_model set aside, by the name of their owner.
using Notes = std::map<std::string, std::string>;

wire::Writer encode_graph(const Graph& graph, const Stores& stores);

// Writes the opaque fields, except the entries of that number, which it returns.
Notes write_opaque(wire::Writer& out, std::string_view opaque, uint32_t number,
                   uint32_t name_number) {
  Notes notes;
  for (wire::Reader reader(opaque); const auto field = reader.next();) {
    if (field->number != number) {
      out.fields(field->whole);
    } else if (const auto name = wire::find(field->bytes(), name_number)) {
      notes[name->text()] = field->bytes().substr(name->whole.size());
    }
  }
  return notes;
}

wire::Writer place_tensor(const Tensor& tensor, const Store& store) {
  if (!store || tensor.bytes().size() < kSmallestExternal) return encode_tensor(tensor, {});
  return encode_tensor(tensor, store(tensor.bytes()));
}

// Writes an attribute's value and returns its type.
struct ValueWriter {
  wire::Writer& out;
  const Stores& stores;
  std::string_view tensor_notes;

  uint32_t operator()(float value) const {
    out.real(AttributeField::real, value);
    return AttributeType::real;
  }
  uint32_t operator()(int64_t value) const {
    out.integer(AttributeField::integer, value);
    return AttributeType::integer;
  }
  uint32_t operator()(const std::string& value) const {
    out.borrowed(AttributeField::string, value);
    return AttributeType::string;
  }
  uint32_t operator()(const Tensor& value) const {
    wire::Writer tensor = place_tensor(value, stores.attributes);
    tensor.fields(tensor_notes);
    out.message(AttributeField::tensor, tensor);
    return AttributeType::tensor;
  }
  uint32_t operator()(const Subgraph& value) const {
    out.message(AttributeField::graph, encode_graph(*value, stores));
    return AttributeType::graph;
  }
  uint32_t operator()(const std::vector<float>& values) const {
    for (float value : values) out.real(AttributeField::reals, value);
    return AttributeType::reals;
  }
  uint32_t operator()(const std::vector<int64_t>& values) const {
    for (int64_t value : values) out.integer(AttributeField::integers, value);
    return AttributeType::integers;
  }
  uint32_t operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) out.bytes(AttributeField::strings, value);
    return AttributeType::strings;
  }
  uint32_t operator()(const OpaqueAttribute& /*value*/) const {
    throw InternalError("an opaque attribute has no separate value.");
  }
};

wire::Writer encode_attribute(const std::string& name, const Attribute& value,
                              std::string_view notes, const Stores& stores) {
  wire::Writer out;
  out.bytes(AttributeField::name, name);
  std::string_view tensor_notes;
  for (wire::Reader reader(notes); const auto field = reader.next();) {
    if (field->number == AttributeField::tensor) {
      tensor_notes = field->bytes();
    } else {
      out.fields(field->whole);
    }
  }
  const uint32_t type = std::visit(ValueWriter{out, stores, tensor_notes}, value);
  out.integer(AttributeField::type, type);
  return out;
}

wire::Writer encode_node(const Node& node, const Stores& stores) {
  wire::Writer out;
  for (const std::string& name : node.inputs) out.bytes(NodeField::input, name);
  for (const std::string& name : node.outputs) out.bytes(NodeField::output, name);
  if (!node.name.empty()) out.bytes(NodeField::name, node.name);
  out.bytes(NodeField::op, node.op);
  if (!node.domain.empty()) out.bytes(NodeField::domain, node.domain);
  if (!node.method.empty()) {
    wire::Writer entry;
    entry.bytes(EntryField::key, kMethodKey);
    entry.bytes(EntryField::value, node.method);
    out.message(NodeField::metadata, entry);
  }
  Notes notes = write_opaque(out, node.opaque, NodeField::attribute, AttributeField::name);
  for (const auto& [name, value] : node.attributes) {
    if (const auto* opaque = std::get_if<OpaqueAttribute>(&value)) {
      out.borrowed(NodeField::attribute, opaque->bytes);
    } else {
      out.message(NodeField::attribute, encode_attribute(name, value, notes[name], stores));
    }
  }
  return out;
}

wire::Writer encode_graph(const Graph& graph, const Stores& stores) {
  wire::Writer out;
  for (const Node& node : graph.nodes) out.message(GraphField::node, encode_node(node, stores));
  // ONNX requires a name.
  out.bytes(GraphField::name, graph.name.empty() ? "graph" : graph.name);
  Notes notes = write_opaque(out, graph.opaque, GraphField::initializer, TensorField::name);
  for (const auto& [name, constant] : graph.constants) {
    wire::Writer tensor = place_tensor(constant, stores.initializers);
    tensor.bytes(TensorField::name, name);
    tensor.fields(notes[name]);
    out.message(GraphField::initializer, tensor);
  }
  const auto add = [&](uint32_t number, const std::vector<ValueInfo>& infos) {
    for (const ValueInfo& info : infos) out.message(number, encode_value_info(info));
  };
  add(GraphField::input, graph.inputs);
  add(GraphField::output, graph.outputs);
  add(GraphField::value_info, graph.value_infos);
  return out;
}

// Opsets need version 3, and a constant that is not also an input needs version 4.
int64_t valid_ir_version(const Model& model) {
  int64_t version = std::max<int64_t>(model.ir_version, 3);
  for_each_graph(model.graph, [&](const Graph& graph) {
    if (version > 3) return;
    std::unordered_set<std::string_view> inputs;
    for (const ValueInfo& input : graph.inputs) inputs.insert(input.name);
    for (const auto& [name, tensor] : graph.constants) {
      if (!inputs.contains(name)) version = 4;
    }
  });
  return version;
}

uint64_t attribute_bytes(const Graph& graph) {
  uint64_t bytes = weight_bytes(graph);
  for_each_graph(graph, [&](const Graph& part) {
    for (const auto& [name, tensor] : part.constants) bytes -= tensor.bytes().size();
  });
  return bytes;
}

}  // namespace

bool fits_inline(const Model& model) { return weight_bytes(model.graph) <= kInlineWeightLimit; }

wire::Writer encode_model(const Model& model, const Store& store) {
  const Stores stores{store, attribute_bytes(model.graph) > kInlineWeightLimit ? store : Store()};
  wire::Writer out;
  out.integer(ModelField::ir_version, valid_ir_version(model));
  out.fields(model.opaque);
  out.message(ModelField::graph, encode_graph(model.graph, stores));
  for (const auto& [domain, version] : model.opsets) {
    wire::Writer opset;
    opset.bytes(OpsetField::domain, domain);
    opset.integer(OpsetField::version, version);
    out.message(ModelField::opset, opset);
  }
  for (const std::string& function : model.functions) out.borrowed(ModelField::function, function);
  if (out.size() > kProtobufLimit) {
    throw Unsupported(strf(
        "the model needs {} bytes inside its ONNX file, but runtimes read at most {}.\nKeep large "
        "tensors as dense initializers, which can be stored beside it.",
        out.size(), kProtobufLimit));
  }
  return out;
}

}  // namespace burnish::onnx
