#include "burnish/formats/onnx/opaque.h"

#include <array>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/fields.h"
#include "burnish/formats/wire.h"

namespace burnish::onnx {
namespace {

using enum MessageKind;

// Protobuf, and so every runtime, stops at 100 nested messages, and a subgraph takes three.
constexpr int kMaxNesting = 32;

struct Link {
  MessageKind outer;
  uint32_t field;
  MessageKind inner;
};

// Every way from one message to another that can end at a tensor.
constexpr auto kLinks = std::to_array<Link>({
    {training, TrainingField::initialization, graph},
    {training, TrainingField::algorithm, graph},
    {function, FunctionField::node, node},
    {function, FunctionField::default_attribute, attribute},
    {graph, GraphField::node, node},
    {graph, GraphField::initializer, tensor},
    {graph, GraphField::sparse_initializer, sparse_tensor},
    {node, NodeField::attribute, attribute},
    {attribute, AttributeField::tensor, tensor},
    {attribute, AttributeField::tensors, tensor},
    {attribute, AttributeField::graph, graph},
    {attribute, AttributeField::graphs, graph},
    {attribute, AttributeField::sparse_tensor, sparse_tensor},
    {attribute, AttributeField::sparse_tensors, sparse_tensor},
    {sparse_tensor, SparseField::values, tensor},
    {sparse_tensor, SparseField::indices, tensor},
});

}  // namespace

void check_nesting(int depth) {
  if (depth > kMaxNesting) {
    throw InputError(
        strf("subgraphs are nested more than {} deep.\nExport the model with flatter control flow.",
             kMaxNesting));
  }
}

void check_opaque(std::string_view message, MessageKind kind, const std::string& subject,
                  int depth) {
  if (kind == graph) check_nesting(++depth);
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (kind == tensor && field->number == TensorField::data_location &&
        field->integer() == kExternalLocation) {
      throw Unsupported(
          strf("{} keeps a tensor in an external file, which Burnish cannot carry along.\nSave the "
               "model with only its dense initializers external, as onnx.save does by default.",
               subject));
    }
    for (const Link& link : kLinks) {
      if (link.outer == kind && link.field == field->number) {
        check_opaque(field->bytes(), link.inner, subject, depth);
      }
    }
  }
}

}  // namespace burnish::onnx
