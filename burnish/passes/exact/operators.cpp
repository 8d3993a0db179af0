#include "burnish/passes/exact/operators.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace burnish {

bool is_pure(const Node& node) {
  // clang-format off
  static const std::unordered_set<std::string_view> kPure = {
      "Abs", "Acos", "Acosh", "Add", "And", "ArgMax", "ArgMin", "Asin", "Asinh", "Atan", "Atanh",
      "AveragePool", "BatchNormalization", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr",
      "BitwiseXor", "Cast", "CastLike", "Ceil", "Celu", "Clip", "Compress", "Concat",
      "ConstantOfShape", "Conv", "ConvTranspose", "Cos", "Cosh", "CumSum", "DepthToSpace", "Det",
      "Div", "Einsum", "Elu", "Equal", "Erf", "Exp", "Expand", "EyeLike", "Flatten", "Floor",
      "Gather", "GatherElements", "GatherND", "Gelu", "Gemm", "GlobalAveragePool", "GlobalMaxPool",
      "Greater", "GreaterOrEqual", "GroupNormalization", "HardSigmoid", "HardSwish", "Hardmax",
      "InstanceNormalization", "IsInf", "IsNaN", "LayerNormalization", "LeakyRelu", "Less",
      "LessOrEqual", "Log", "LogSoftmax", "LpNormalization", "MatMul", "Max", "MaxPool", "Mean",
      "Min", "Mish", "Mod", "Mul", "Neg", "NonZero", "Not", "OneHot", "Or", "PRelu", "Pad", "Pow",
      "QuantizeLinear", "RMSNormalization", "Range", "Reciprocal", "ReduceL1", "ReduceL2",
      "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
      "ReduceSum", "ReduceSumSquare", "Relu", "Reshape", "Resize", "Round", "Scatter",
      "ScatterElements", "ScatterND", "Selu", "Shape", "Sigmoid", "Sign", "Sin", "Sinh", "Size",
      "Slice", "Softmax", "Softplus", "Softsign", "SpaceToDepth", "Split", "Sqrt", "Squeeze", "Sub",
      "Sum", "Swish", "Tan", "Tanh", "Tile", "TopK", "Transpose", "Trilu", "Unique", "Unsqueeze",
      "Upsample", "Where", "Xor"};
  // clang-format on
  return node.domain.empty() && kPure.contains(node.op) && node.has_input(0) &&
         !node.outputs.empty() && !node.outputs[0].empty() && subgraphs(node).empty();
}

bool is_numeric(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::boolean;
}

bool is_filled_with(const Tensor& tensor, double value) {
  if (!is_numeric(tensor.dtype()) || tensor.size() == 0) return false;
  if (Tensor::copy(tensor.dtype(), {}, tensor.data()).to_doubles()[0] != value) return false;
  // Elements are all alike if a shift by one of them changes nothing.
  const std::string_view bytes = tensor.bytes();
  return bytes.starts_with(bytes.substr(bytes.size() / tensor.size()));
}

const Node* feeding_node(const Node& node, PassContext& context) {
  const Node* inner = node.has_input(0) ? context.index().producer(node.inputs[0]) : nullptr;
  return inner && inner->has_input(0) ? inner : nullptr;
}

std::optional<Ints> ints_input(const Node& node, size_t position, PassContext& context) {
  const Tensor* tensor = context.constant_input(node, position);
  if (!tensor || !is_integer(tensor->dtype())) return std::nullopt;
  return tensor->to_ints();
}

SliceRange SliceRange::within(int64_t size) const {
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  return {axis, place(start), std::max(place(start), place(end)), step};
}

std::optional<std::vector<SliceRange>> slice_ranges(const Node& slice, PassContext& context) {
  const auto operand = [&](size_t position, const char* key,
                           const Ints& fallback) -> std::optional<Ints> {
    if (context.model().opset() < 10) return slice.get<Ints>(key, fallback);
    return slice.has_input(position) ? ints_input(slice, position, context) : fallback;
  };
  const auto starts = operand(1, "starts", {});
  if (!starts || starts->empty()) return std::nullopt;
  const size_t count = starts->size();
  Ints leading(count);
  std::iota(leading.begin(), leading.end(), 0);
  const auto ends = operand(2, "ends", {});
  const auto axes = operand(3, "axes", leading);
  const auto steps = operand(4, "steps", Ints(count, 1));
  for (const auto* list : {&ends, &axes, &steps}) {
    if (!*list || (*list)->size() != count) return std::nullopt;
  }

  std::vector<SliceRange> ranges;
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    int64_t axis = (*axes)[i];
    if (axis < 0) {
      if (const auto dims = context.type(slice.inputs[0]).shape) axis += std::ssize(*dims);
    }
    if (axis < 0 || !seen.insert(axis).second) return std::nullopt;
    ranges.push_back({axis, (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return ranges;
}

std::optional<Ints> pad_amounts(const Node& pad, PassContext& context) {
  if (context.model().opset() >= 11) return ints_input(pad, 1, context);
  const Ints* pads = pad.find<Ints>("pads");
  return pads ? std::optional(*pads) : std::nullopt;
}

std::optional<size_t> normalized_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace burnish
