#include "burnish/ir/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace burnish {
namespace trait {
namespace {

constexpr auto kOperators = std::to_array<OperatorRow>({
    {"Abs", elementwise | float16},
    {"Acos", elementwise},
    {"Acosh", elementwise},
    {"Add", elementwise | homogeneous | accumulates | smooth | float16},
    {"AffineGrid", sized_by_operands | expands},
    {"And", elementwise | gives_bool},
    {"ArgMax", gives_i64},
    {"ArgMin", gives_i64},
    {"Asin", elementwise},
    {"Asinh", elementwise},
    {"Atan", elementwise},
    {"Atanh", elementwise},
    {"AveragePool", pool | float16},
    {"BatchNormalization", same_shape | per_channel},
    {"BitShift", elementwise},
    {"BitwiseAnd", elementwise},
    {"BitwiseNot", elementwise},
    {"BitwiseOr", elementwise},
    {"BitwiseXor", elementwise},
    {"BlackmanWindow", sized_by_data | expands},
    {"Cast", elementwise},
    {"CastLike", same_shape},
    {"Ceil", elementwise},
    {"Celu", elementwise},
    {"CenterCropPad", sized_by_operands | expands},
    {"Clip", elementwise | float16},
    {"Col2Im", sized_by_operands | expands},
    {"Compress", copy | sized_by_data},
    {"Concat", copy | float16},
    {"ConstantOfShape", sized_by_data | expands},
    {"Conv", product},
    {"ConvTranspose", product},
    {"Cos", elementwise},
    {"Cosh", elementwise},
    {"CumSum", same_shape | accumulates},
    {"DFT", sized_by_operands | expands | unfolded},  // ONNX Runtime loses digits in it
    {"DepthToSpace", copy},
    {"DequantizeLinear", same_shape | unfolded},  // runtimes choose integer kernels by its place
    {"Det"},
    {"Div", elementwise | smooth},
    {"Dropout", same_shape | selects | unfolded},
    {"Einsum", accumulates},
    {"Elu", elementwise},
    {"Equal", elementwise | gives_bool},
    {"Erf", elementwise | smooth | float16},
    {"Exp", elementwise},
    {"Expand", copy | sized_by_operands | expands | float16},
    {"EyeLike", same_shape},
    {"Flatten", reshape | float16},
    {"Floor", elementwise},
    {"GRU", recurrent},
    {"Gather", copy | float16},
    {"GatherElements", copy},
    {"GatherND", copy},
    {"Gelu", elementwise | float16},
    {"Gemm", product | accumulates},
    {"GlobalAveragePool", pool | float16},
    {"GlobalLpPool", pool},
    {"GlobalMaxPool", pool | selects | float16},
    {"Greater", elementwise | gives_bool},
    {"GreaterOrEqual", elementwise | gives_bool},
    {"GroupNormalization", same_shape},
    {"HammingWindow", sized_by_data | expands},
    {"HannWindow", sized_by_data | expands},
    {"HardSigmoid", elementwise | float16},
    {"HardSwish", elementwise | float16},
    {"Hardmax", same_shape},
    {"Identity", elementwise | selects | float16 | unfolded},
    {"If", control | unfolded},
    {"ImageDecoder", sized_by_data | expands},
    {"InstanceNormalization", same_shape | per_channel},
    {"IsInf", elementwise | gives_bool},
    {"IsNaN", elementwise | gives_bool},
    {"LRN", same_shape},
    {"LSTM", recurrent},
    {"LayerNormalization", same_shape | float16},
    {"LeakyRelu", elementwise | homogeneous | float16},
    {"Less", elementwise | gives_bool},
    {"LessOrEqual", elementwise | gives_bool},
    {"Log", elementwise},
    {"LogSoftmax", same_shape},
    {"Loop", control | unfolded},
    {"LpNormalization", same_shape},
    {"LpPool", pool},
    {"MatMul", product | accumulates},
    {"Max", elementwise | float16},
    {"MaxPool", pool | selects | float16},
    {"MaxUnpool", sized_by_operands | expands},
    {"Mean", elementwise},
    {"MelWeightMatrix", sized_by_data | expands},
    {"Min", elementwise | float16},
    {"Mish", elementwise},
    {"Mod", elementwise},
    {"Mul", elementwise | accumulates | smooth | float16},
    {"Neg", elementwise | smooth | float16},
    {"NonMaxSuppression", gives_i64 | sized_by_data},
    {"NonZero", gives_i64 | sized_by_data},
    {"Not", elementwise | gives_bool},
    {"OneHot", sized_by_operands | expands},
    {"Or", elementwise | gives_bool},
    {"PRelu", elementwise | accumulates | float16},
    {"Pad", copy | sized_by_operands | expands | float16},
    {"Pow", elementwise | accumulates | smooth},
    {"QuantizeLinear", same_shape},
    {"RMSNormalization", same_shape},
    {"RNN", recurrent},
    {"Range", sized_by_data | expands},
    {"Reciprocal", elementwise | smooth},
    {"ReduceL1", reduction | accumulates | sized_by_operands},
    {"ReduceL2", reduction | sized_by_operands},
    {"ReduceLogSum", reduction | sized_by_operands},
    {"ReduceLogSumExp", reduction | sized_by_operands},
    {"ReduceMax", reduction | sized_by_operands},
    {"ReduceMean", reduction | sized_by_operands},
    {"ReduceMin", reduction | sized_by_operands},
    {"ReduceProd", reduction | accumulates | sized_by_operands},
    {"ReduceSum", reduction | accumulates | sized_by_operands},
    {"ReduceSumSquare", reduction | accumulates | sized_by_operands},
    {"Relu", elementwise | selects | homogeneous | float16},
    {"Reshape", reshape | sized_by_operands | float16},
    {"Resize", sized_by_operands | expands},
    {"RotaryEmbedding", same_shape},
    {"Round", elementwise},
    {"STFT", sized_by_operands | expands | unfolded},  // ONNX Runtime loses digits in it
    {"Scan", control | unfolded},
    {"Scatter", same_shape},
    {"ScatterElements", same_shape},
    {"ScatterND", same_shape},
    {"Selu", elementwise},
    {"SequenceLength", gives_i64},
    {"Shape", reads_shape | gives_i64},
    {"Sigmoid", elementwise | smooth | float16},
    {"Sign", elementwise},
    {"Sin", elementwise},
    {"Sinh", elementwise},
    {"Size", reads_shape | gives_i64},
    {"Slice", copy | sized_by_operands | float16},
    {"Softmax", same_shape | float16},
    {"Softplus", elementwise},
    {"Softsign", elementwise},
    {"SpaceToDepth", copy},
    {"Split", copy | sized_by_operands | float16},
    {"Sqrt", elementwise | smooth},
    {"Squeeze", reshape | sized_by_operands | float16},
    {"StringNormalizer", sized_by_data},
    {"StringSplit", sized_by_data},
    {"Sub", elementwise | accumulates | smooth | float16},
    {"Sum", elementwise | accumulates},
    {"Swish", elementwise},
    {"Tan", elementwise},
    {"Tanh", elementwise | smooth | float16},
    {"ThresholdedRelu", elementwise},
    {"Tile", copy | sized_by_operands | expands | float16},
    {"TopK", sized_by_operands},
    {"Transpose", copy | float16},
    {"Trilu", copy | same_shape},
    {"Unique", sized_by_data},
    {"Unsqueeze", reshape | sized_by_operands | float16},
    {"Upsample", sized_by_operands | expands},
    {"Where", elementwise | float16},
    {"Xor", elementwise | gives_bool},
});
static_assert(std::ranges::is_sorted(kOperators, {}, &OperatorRow::name));

}  // namespace
}  // namespace trait

namespace {

const OperatorRow* row_of(const Node& node) {
  const auto rows = operator_table();
  const auto row =
      std::ranges::lower_bound(rows, std::string_view(node.op), {}, &OperatorRow::name);
  return row != rows.end() && node.is(row->name) ? &*row : nullptr;
}

std::optional<double> evaluate_unary(std::string_view op, double x) {
  if (op == "Neg") return -x;
  if (op == "Abs") return std::abs(x);
  if (op == "Exp") return std::exp(x);
  if (op == "Tanh") return std::tanh(x);
  if (op == "Sigmoid") return 1 / (1 + std::exp(-x));
  if (op == "Erf") return std::erf(x);
  if (op == "Sqrt") return std::sqrt(x);
  if (op == "Reciprocal") return 1 / x;
  if (op == "Not") return x == 0;
  return std::nullopt;
}

std::optional<double> evaluate_binary(std::string_view op, double a, double b) {
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  if (op == "Pow") return std::pow(a, b);
  if (op == "Max") return std::isnan(b) ? b : std::max(a, b);
  if (op == "Min") return std::isnan(b) ? b : std::min(a, b);
  if (op == "Equal") return a == b;
  if (op == "Less") return a < b;
  if (op == "LessOrEqual") return a <= b;
  if (op == "Greater") return a > b;
  if (op == "GreaterOrEqual") return a >= b;
  if (op == "And") return a != 0 && b != 0;
  if (op == "Or") return a != 0 || b != 0;
  return std::nullopt;
}

}  // namespace

std::span<const OperatorRow> operator_table() { return trait::kOperators; }

bool has_trait(const Node& node, uint32_t traits) {
  const OperatorRow* row = row_of(node);
  return row && (row->traits & traits) != 0;
}

bool is_pure(const Node& node) {
  return row_of(node) && !has_trait(node, trait::unfolded) && node.has_input(0) &&
         !node.outputs.empty() && !node.outputs[0].empty() && subgraphs(node).empty();
}

bool is_one_of(const Node& node, std::initializer_list<std::string_view> standard_ops) {
  return node.domain.empty() && std::ranges::count(standard_ops, node.op) > 0;
}

std::optional<double> evaluate_operator(std::string_view op, std::span<const double> x) {
  if (x.size() == 1) return evaluate_unary(op, x[0]);
  if (x.size() == 2) return evaluate_binary(op, x[0], x[1]);
  if (x.size() == 3 && op == "Where") return x[0] != 0 ? x[1] : x[2];
  return std::nullopt;
}

double gelu_value(double x, bool by_tanh) {
  if (!by_tanh) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

std::optional<size_t> normalized_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::optional<Tensor> value_attribute(const Node& node) {
  if (const auto* value = node.find<Tensor>("value")) return *value;
  if (const auto* value = node.find<float>("value_float")) return Tensor::scalar(*value);
  if (const auto* value = node.find<int64_t>("value_int")) return Tensor::scalar(*value);
  if (const auto* value = node.find<std::string>("value_string")) {
    return Tensor::of_strings({}, {*value});
  }
  if (const auto* list = node.find<std::vector<float>>("value_floats")) {
    return Tensor::of({std::ssize(*list)}, *list);
  }
  if (const auto* list = node.find<std::vector<int64_t>>("value_ints")) {
    return Tensor::of({std::ssize(*list)}, *list);
  }
  if (const auto* list = node.find<std::vector<std::string>>("value_strings")) {
    return Tensor::of_strings({std::ssize(*list)}, *list);
  }
  return std::nullopt;
}

void lift_constant_nodes(Graph& graph) {
  std::erase_if(graph.nodes, [&](const Node& node) {
    const auto value = node.is("Constant") ? value_attribute(node) : std::nullopt;
    return value && node.outputs.size() == 1 &&
           graph.constants.emplace(node.outputs[0], *value).second;
  });
}

}  // namespace burnish
