#include "burnish/formats/onnx/decode.h"

#include <algorithm>
#include <unordered_set>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/fields.h"
#include "burnish/formats/onnx/opaque.h"
#include "burnish/formats/onnx/order.h"
#include "burnish/formats/onnx/tensor_proto.h"
#include "burnish/formats/onnx/value_info_proto.h"

namespace burnish::onnx {
namespace {

constexpr size_t kMostNodes = 2'000'000;
constexpr size_t kMostValues = 4 * kMostNodes;

struct Source {
  std::shared_ptr<const void> owner;
  DataFiles& data_files;
  std::unordered_set<std::string> sparse_names;
  size_t nodes = 0;
  size_t values = 0;
};

// Before any is read: two bytes in the file can take hundreds in memory.
void count_parts(std::string_view graph, Source& source) {
  for (wire::Reader reader(graph); const auto field = reader.next();) {
    const bool is_node = field->number == GraphField::node;
    if (is_node ? ++source.nodes <= kMostNodes : ++source.values <= kMostValues) continue;
    throw Unsupported(
        strf("it has more than {} {}.\nExport it in parts, or with its loops as Loop nodes.",
             is_node ? kMostNodes : kMostValues, is_node ? "nodes" : "declared values"));
  }
}

Graph decode_graph(std::string_view message, Source& source, int depth);

std::string text_of(std::string_view message, uint32_t number) {
  const auto field = wire::find(message, number);
  return field ? field->text() : "";
}

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string entry(uint32_t number, std::string_view fields) {
  wire::Writer out;
  out.bytes(number, fields);
  return out.str();
}

bool holds_value(uint32_t number) {
  return (number >= AttributeField::real && number <= AttributeField::graphs) ||
         number == AttributeField::type_proto || number == AttributeField::type_protos ||
         number == AttributeField::sparse_tensor || number == AttributeField::sparse_tensors;
}

// The field that an attribute's value is in. Old files do not state the type.
uint32_t value_field(std::string_view message) {
  if (!text_of(message, AttributeField::reference).empty()) return AttributeField::reference;
  const auto stated = wire::find(message, AttributeField::type);
  if (const int64_t type = stated ? stated->integer() : 0; type != 0) {
    return type > 0 && type <= AttributeType::strings ? static_cast<uint32_t>(type + 1) : 0;
  }
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (holds_value(field->number)) return field->number;
  }
  return 0;
}

Attribute decode_list(std::string_view message, uint32_t number) {
  std::string reals;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number != number) continue;
    if (number == AttributeField::reals) {
      reals += field->fixed_elements(wire::Type::fixed32);
    } else if (number == AttributeField::integers) {
      field->for_each_integer([&](int64_t value) { integers.push_back(value); });
    } else {
      strings.push_back(field->text());
    }
  }
  if (number == AttributeField::integers) return integers;
  if (number == AttributeField::strings) return strings;
  std::vector<float> values(reals.size() / sizeof(float));
  std::ranges::copy(reals, reinterpret_cast<char*>(values.data()));
  return values;
}

// Nothing for an attribute that stays opaque.
std::optional<Attribute> decode_value(std::string_view message, Source& source, int depth,
                                      std::string& notes) {
  const uint32_t number = value_field(message);
  const auto field = wire::find(message, number);
  switch (number) {
    case AttributeField::real:
      return field ? field->real() : 0.0F;
    case AttributeField::integer:
      return field ? field->integer() : int64_t{0};
    case AttributeField::string:
      return field ? field->text() : std::string();
    case AttributeField::reals:
    case AttributeField::integers:
    case AttributeField::strings:
      return decode_list(message, number);
    case AttributeField::graph:
      if (!field) return std::nullopt;
      return std::make_shared<const Graph>(decode_graph(field->bytes(), source, depth + 1));
    case AttributeField::tensor: {
      if (!field) return std::nullopt;
      DecodedTensor decoded = decode_tensor(field->bytes(), source.owner, source.data_files);
      if (!decoded.notes.empty()) notes += entry(AttributeField::tensor, decoded.notes);
      return std::move(decoded.tensor);
    }
    default:
      return std::nullopt;
  }
}

void add_attribute(Node& node, std::string_view message, Source& source, int depth) {
  const std::string name = text_of(message, AttributeField::name);
  std::string notes;
  std::optional<Attribute> value = decode_value(message, source, depth, notes);
  if (value) {
    for (wire::Reader reader(message); const auto field = reader.next();) {
      if (field->number != AttributeField::name && field->number != AttributeField::type &&
          field->number != AttributeField::reference && !holds_value(field->number)) {
        notes += field->whole;
      }
    }
  } else {
    check_opaque(message, MessageKind::attribute, strf("the attribute '{}'", name), depth);
    value = OpaqueAttribute{std::string(message)};
  }
  if (!notes.empty()) {
    node.opaque += entry(NodeField::attribute, entry(AttributeField::name, name) + notes);
  }
  if (!node.attributes.emplace(name, std::move(*value)).second) {
    throw InputError(
        strf("the node that makes {} has the attribute '{}' twice.\nExport the model again.",
             quoted_list(node.outputs), name));
  }
}

Node decode_node(std::string_view message, Source& source, int depth) {
  Node node;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case NodeField::input:
        node.inputs.push_back(field->text());
        break;
      case NodeField::output:
        node.outputs.push_back(field->text());
        break;
      case NodeField::name:
        node.name = field->text();
        break;
      case NodeField::op:
        node.op = field->text();
        break;
      case NodeField::domain:
        node.domain = plain_domain(field->text());
        break;
      case NodeField::attribute:
        add_attribute(node, field->bytes(), source, depth);
        break;
      default:
        if (field->number == NodeField::metadata &&
            text_of(field->bytes(), EntryField::key) == kMethodKey) {
          node.method = text_of(field->bytes(), EntryField::value);
        } else {
          node.opaque += field->whole;
        }
    }
  }
  return node;
}

// Of two initializers with one name the later counts, as in ONNX Runtime.
void add_initializer(Graph& graph, std::string_view message, Source& source) {
  auto [name, tensor, notes] = decode_tensor(message, source.owner, source.data_files);
  if (!notes.empty()) {
    graph.opaque += entry(GraphField::initializer, entry(TensorField::name, name) + notes);
  }
  graph.constants[name] = std::move(tensor);
}

void note_sparse_initializer(std::string_view message, Source& source, int depth) {
  const auto values = wire::find(message, SparseField::values);
  std::string name = values ? text_of(values->bytes(), TensorField::name) : "";
  check_opaque(message, MessageKind::sparse_tensor, strf("the sparse initializer '{}'", name),
               depth);
  source.sparse_names.insert(std::move(name));
}

Graph decode_graph(std::string_view message, Source& source, int depth) {
  check_nesting(depth);
  count_parts(message, source);
  Graph graph;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case GraphField::name:
        graph.name = field->text();
        break;
      case GraphField::node:
        graph.nodes.push_back(decode_node(field->bytes(), source, depth));
        break;
      case GraphField::initializer:
        add_initializer(graph, field->bytes(), source);
        break;
      case GraphField::input:
        graph.inputs.push_back(decode_value_info(field->bytes()));
        break;
      case GraphField::output:
        graph.outputs.push_back(decode_value_info(field->bytes()));
        break;
      case GraphField::value_info:
        graph.value_infos.push_back(decode_value_info(field->bytes()));
        break;
      case GraphField::sparse_initializer:
        note_sparse_initializer(field->bytes(), source, depth);
        [[fallthrough]];
      default:
        graph.opaque += field->whole;
    }
  }
  order_nodes(graph);
  return graph;
}

void add_opset(Model& model, std::string_view message) {
  const auto version = wire::find(message, OpsetField::version);
  model.opsets[plain_domain(text_of(message, OpsetField::domain))] =
      version ? version->integer() : 0;
}

// A file that is cut between two fields is still valid protobuf.
[[noreturn]] void refuse_incomplete(std::string_view missing) {
  throw InputError(strf(
      "the file has no {}, so it is truncated or not an ONNX model.\nCopy or download that file "
      "again.",
      missing));
}

void require_opsets(Model& model) {
  // Before IR version 3 there was one opset, and no way to name it.
  if (model.ir_version < 3) model.opsets.emplace("", 1);
  const bool needs_standard =
      std::ranges::any_of(model.graph.nodes, [](const Node& node) { return node.domain.empty(); });
  if (model.opsets.empty() || (needs_standard && model.opset() <= 0)) refuse_incomplete("opset");
}

}  // namespace

Model decode_model(std::string_view bytes, const std::shared_ptr<const void>& owner,
                   DataFiles& data_files) {
  Model model;
  model.ir_version = 0;
  std::optional<std::string_view> graph;
  for (wire::Reader reader(bytes); const auto field = reader.next();) {
    switch (field->number) {
      case ModelField::ir_version:
        model.ir_version = field->integer();
        break;
      case ModelField::graph:
        if (graph) throw wire::Malformed("it has two main graphs");
        graph = field->bytes();
        break;
      case ModelField::opset:
        add_opset(model, field->bytes());
        break;
      case ModelField::function:
        check_opaque(field->bytes(), MessageKind::function,
                     strf("the function '{}'", text_of(field->bytes(), FunctionField::name)), 0);
        model.functions.push_back(field->text());
        break;
      case ModelField::training:
        check_opaque(field->bytes(), MessageKind::training, "the training information", 0);
        [[fallthrough]];
      default:
        model.opaque += field->whole;
    }
  }
  if (!graph) refuse_incomplete("graph");
  if (model.ir_version <= 0) refuse_incomplete("IR version");

  Source source{owner, data_files};
  model.graph = decode_graph(*graph, source, 0);
  require_opsets(model);
  require_definitions(model.graph, std::move(source.sparse_names));
  return model;
}

}  // namespace burnish::onnx
