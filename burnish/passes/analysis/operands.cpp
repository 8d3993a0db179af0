#include "burnish/passes/analysis/operands.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "burnish/base/excuse.h"

namespace burnish {
namespace {

bool may_make_no_tensor(const Node& node) {
  return node.op.find("Sequence") != std::string::npos || node.op.starts_with("Optional") ||
         node.domain == "ai.onnx.ml" || !subgraphs(node).empty();
}

std::optional<TensorMap> doubled(TensorMap call, const Graph& graph) {
  for (const ValueInfo& input : graph.inputs) {
    const auto fed = call.find(input.name);
    if (fed == call.end() || fed->second.rank() == 0) continue;
    Shape shape = fed->second.shape();
    if (shape[0] != 1 || !input.shape || input.shape->front().is_fixed()) return std::nullopt;
    shape[0] = 2;
    fed->second = stack({fed->second, fed->second}).reshaped(shape);
  }
  return call;
}

size_t from_front(int64_t axis, size_t rank) {
  return static_cast<size_t>(axis < 0 ? axis + static_cast<int64_t>(rank) : axis);
}

template <typename T>
Tensor transposed_as(const Tensor& matrix) {
  constexpr size_t kTile = 32;
  const auto rows = static_cast<size_t>(matrix.shape()[0]);
  const auto columns = static_cast<size_t>(matrix.shape()[1]);
  Tensor result = Tensor::uninitialized(matrix.dtype(), {matrix.shape()[1], matrix.shape()[0]});
  auto* out = static_cast<T*>(result.mutable_data());
  const auto values = matrix.values<T>();
  for (size_t first = 0; first < rows; first += kTile) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = first; row < std::min(rows, first + kTile); ++row) {
        out[column * rows + row] = values[row * columns + column];
      }
    }
  }
  return result;
}

}  // namespace

ValueShapes observed_shapes(const Model& model, Evaluator& evaluator) {
  ValueShapes shapes;
  for (const auto& [name, tensor] : model.graph.constants) shapes[name] = tensor.shape();
  Model probe = model;
  probe.graph.outputs.clear();
  Builder build(probe);
  const GraphIndex index(model.graph);
  std::vector<std::string> values;
  for (const Node& node : model.graph.nodes) {
    for (const std::string& value : node.outputs) {
      if (value.empty() || may_make_no_tensor(node)) continue;
      if (index.readers(value).empty() && !index.is_output(value)) continue;
      values.push_back(value);
      probe.graph.outputs.push_back({build.node("Shape", {value})});
    }
  }
  if (values.empty()) return shapes;

  const Evaluator::Runner run = evaluator.open(probe);
  const auto record = [&](const TensorMap& call) {
    const TensorMap outputs = run(call);
    for (const auto& [name, tensor] : call) shapes[name] = tensor.shape();
    for (size_t i = 0; i < values.size(); ++i) {
      shapes[values[i]] = outputs.at(probe.graph.outputs[i].name).to_ints();
    }
  };
  const TensorMap call = evaluator.call(0);
  try {
    record(doubled(call, model.graph).value_or(call));
  } catch (const RuntimeFailure& failure) {
    excuse(failure);
    // Some models declare a dynamic batch and take only one sample.
    record(call);
  }
  return shapes;
}

Ints axes_from(size_t first, size_t rank) {
  Ints axes(rank - std::min(first, rank));
  std::iota(axes.begin(), axes.end(), static_cast<int64_t>(first));
  return axes;
}

std::optional<Ints> ints_input(const Node& node, size_t position, const GraphIndex& index) {
  const Tensor* tensor = node.has_input(position) ? index.constant(node.inputs[position]) : nullptr;
  if (!tensor || !is_integer(tensor->dtype())) return std::nullopt;
  return tensor->to_ints();
}

bool is_filled_with(const Tensor& tensor, double value) {
  if (!is_numeric(tensor.dtype()) || tensor.size() == 0) return false;
  if (Tensor::copy(tensor.dtype(), {}, tensor.data()).to_doubles()[0] != value) return false;
  // Elements are all alike if a shift by one of them changes nothing.
  const std::string_view bytes = tensor.bytes();
  return bytes.starts_with(bytes.substr(bytes.size() / tensor.size()));
}

size_t axis_of(const Node& node, size_t rank, int64_t fallback) {
  return from_front(node.get<int64_t>("axis", fallback), rank);
}

std::optional<Ints> axes_across(const Node& node, size_t rank, const GraphIndex& index,
                                int64_t opset) {
  if (node.is("LayerNormalization") || node.is("RMSNormalization")) {
    const auto others = std::span(node.outputs).subspan(1);
    if (!std::ranges::all_of(others, &std::string::empty)) return std::nullopt;
    return axes_from(axis_of(node, rank, -1), rank);
  }
  if (node.is("Softmax") || node.is("LogSoftmax")) {
    if (opset < 13) return axes_from(axis_of(node, rank, 1), rank);
    return Ints{static_cast<int64_t>(axis_of(node, rank, -1))};
  }
  if (!has_trait(node, trait::reduction)) return std::nullopt;
  auto axes = node.has_input(1) ? ints_input(node, 1, index) : node.get<Ints>("axes", {});
  if (!axes || axes->empty()) return std::nullopt;
  for (int64_t& axis : *axes) axis = static_cast<int64_t>(from_front(axis, rank));
  return axes;
}

bool keeps_axes(const Node& node) { return node.get<int64_t>("keepdims", 1) != 0; }

bool is_plain_gemm(const Node& node) {
  return node.is("Gemm") && node.get<int64_t>("transA", 0) == 0 &&
         node.get<float>("alpha", 1) == 1 && node.get<float>("beta", 1) == 1;
}

Ints perm_of(const Node& transpose, size_t rank) {
  const Ints forward = axes_from(0, rank);
  return transpose.get<Ints>("perm", {forward.rbegin(), forward.rend()});
}

std::optional<float> scalar_of(const std::string& value, const GraphIndex& index) {
  const Tensor* tensor = index.constant(value);
  if (!tensor || tensor->size() != 1 || tensor->dtype() != DType::f32) return std::nullopt;
  return tensor->to_floats().front();
}

std::optional<Span> span_read(const Node& node, size_t rank, const GraphIndex& index) {
  if (node.is("Gather")) {
    const Tensor* position = index.constant(node.inputs[1]);
    if (!position || position->size() != 1) return std::nullopt;
    const int64_t start = position->to_ints().front();
    if (start == INT64_MAX) return std::nullopt;
    return Span{axis_of(node, rank, 0), start, start == -1 ? INT64_MAX : start + 1};
  }
  if (!node.is("Slice")) return std::nullopt;
  const auto starts = ints_input(node, 1, index);
  const auto ends = ints_input(node, 2, index);
  const auto axes = node.has_input(3) ? ints_input(node, 3, index) : Ints{0};
  const auto steps = node.has_input(4) ? ints_input(node, 4, index) : Ints{1};
  if (!starts || !ends || !axes || starts->size() != 1 || steps != Ints{1}) return std::nullopt;
  const int64_t end = ends->front() >= INT32_MAX ? INT64_MAX : ends->front();
  return Span{from_front(axes->front(), rank), starts->front(), end};
}

std::vector<Node>::iterator making(Graph& graph, const std::string& value) {
  return std::ranges::find_if(graph.nodes,
                              [&](const Node& node) { return node.outputs == std::vector{value}; });
}

std::optional<Linear> linear_making(const std::string& value, const GraphIndex& index) {
  Linear linear{index.producer(value)};
  if (const Node* add = linear.product; add && add->is("Add")) {
    const size_t bias = index.constant(add->inputs[0]) ? 0 : 1;
    linear = {index.producer(add->inputs[1 - bias]), nullptr, index.constant(add->inputs[bias])};
    if (!linear.bias || linear.bias->rank() != 1) return std::nullopt;
  }
  if (!linear.product || !linear.product->is("MatMul")) return std::nullopt;
  linear.weight = index.constant(linear.product->inputs[1]);
  if (!linear.weight || linear.weight->rank() != 2 || linear.weight->dtype() != DType::f32 ||
      (linear.bias && linear.bias->shape()[0] != linear.weight->shape()[1])) {
    return std::nullopt;
  }
  return linear;
}

std::string write_linear(Builder& build, const std::string& name, const std::string& input,
                         const Tensor& weight, const Tensor* bias) {
  const std::string product = build.matmul(name.empty() ? name : build.fresh(name), input,
                                           build.constant("weight", weight));
  return bias ? build.node("Add", {product, build.constant("bias", *bias)}) : product;
}

Tensor take(const Tensor& tensor, size_t axis, const std::vector<size_t>& positions) {
  Shape shape = tensor.shape();
  const auto size = static_cast<size_t>(shape[axis]);
  const auto at = shape.begin() + static_cast<ptrdiff_t>(axis);
  const auto outer = static_cast<size_t>(element_count({shape.begin(), at}));
  const size_t inner = byte_count(tensor.dtype(), {at + 1, shape.end()});
  shape[axis] = std::ssize(positions);
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  auto* out = static_cast<char*>(result.mutable_data());
  for (size_t row = 0; row < outer; ++row) {
    for (size_t position : positions) {
      std::memcpy(out, tensor.bytes().data() + (row * size + position) * inner, inner);
      out += inner;
    }
  }
  return result;
}

std::vector<size_t> run_of(size_t first, size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Tensor transposed(const Tensor& matrix) {
  if (matrix.dtype() == DType::i8) return transposed_as<int8_t>(matrix);
  return transposed_as<float>(matrix.aligned());
}

}  // namespace burnish
