#include <algorithm>
#include <array>

#include "burnish/engine/ops/ops.h"

namespace burnish::engine {
namespace {

constexpr std::string_view kReduces = "axes keepdims noop_with_empty_axes ";
constexpr std::string_view kEpilogue =
    "activation approximate factors high low out_zero residual_scales residual_zero ";

constexpr auto kStandard = std::to_array<Operator>({
    {"Abs", "n", "", prepare_unary},
    {"Add", "n0", "", prepare_arithmetic},
    {"And", "bb", "", prepare_comparison},
    {"ArgMax", "n", "axis keepdims select_last_index ", prepare_arg_max},
    {"BatchNormalization", "fffff", "epsilon momentum training_mode ", prepare_batch_norm},
    {"Cast", "a", "to saturate round_mode ", prepare_cast},
    {"Ceil", "f", "", prepare_unary},
    {"Clip", "n|00", "", prepare_clip},
    {"Concat", "a|0*", "axis ", prepare_concat},
    {"ConstantOfShape", "i", "value ", prepare_fill},
    {"Cos", "f", "", prepare_unary},
    {"CumSum", "ni", "exclusive reverse ", prepare_cumulative_sum},
    {"DequantizeLinear", "uf|u", "axis ", prepare_linear},
    {"Div", "n0", "", prepare_arithmetic},
    {"Equal", "a0", "", prepare_comparison},
    {"Erf", "f", "", prepare_unary},
    {"Exp", "f", "", prepare_unary},
    {"Expand", "ai", "", prepare_expand},
    {"Flatten", "a", "axis ", prepare_flatten},
    {"Floor", "f", "", prepare_unary},
    {"Gather", "ai", "axis ", prepare_gather},
    {"GatherElements", "ai", "axis ", prepare_gather_elements},
    {"GatherND", "ai", "batch_dims ", prepare_gather_nd},
    {"Gelu", "f", "approximate ", prepare_activation},
    {"Gemm", "ff|f", "alpha beta transA transB ", prepare_gemm},
    {"Greater", "n0", "", prepare_comparison},
    {"GreaterOrEqual", "n0", "", prepare_comparison},
    {"HardSigmoid", "f", "alpha beta ", prepare_activation},
    {"HardSwish", "f", "", prepare_activation},
    {"Identity", "a", "", prepare_identity},
    {"IsNaN", "f", "", prepare_unary},
    {"LayerNormalization", "ff|f", "axis epsilon stash_type ", prepare_layer_norm},
    {"LeakyRelu", "f", "alpha ", prepare_activation},
    {"Less", "n0", "", prepare_comparison},
    {"LessOrEqual", "n0", "", prepare_comparison},
    {"Log", "f", "", prepare_unary},
    {"LogSoftmax", "f", "axis ", prepare_softmax},
    {"MatMul", "ff", "", prepare_matmul},
    {"Max", "n|0*", "", prepare_arithmetic},
    {"Min", "n|0*", "", prepare_arithmetic},
    {"Mul", "n0", "", prepare_arithmetic},
    {"Neg", "n", "", prepare_unary},
    {"NonZero", "a", "", prepare_non_zero},
    {"Not", "b", "", prepare_unary},
    {"Or", "bb", "", prepare_comparison},
    {"Pad", "ai|0", "mode ", prepare_pad},
    {"Pow", "fn", "", prepare_power},
    {"QuantizeLinear", "ff|u", "axis saturate ", prepare_linear},
    {"Range", "n00", "", prepare_range},
    {"Reciprocal", "f", "", prepare_unary},
    {"ReduceL2", "f|i", kReduces, prepare_reduction},
    {"ReduceMax", "n|i", kReduces, prepare_reduction},
    {"ReduceMean", "f|i", kReduces, prepare_reduction},
    {"ReduceMin", "n|i", kReduces, prepare_reduction},
    {"ReduceSum", "n|i", kReduces, prepare_reduction},
    {"Relu", "f", "", prepare_activation},
    {"Reshape", "ai", "allowzero ", prepare_reshape},
    {"Shape", "a", "start end ", prepare_shape},
    {"Sigmoid", "f", "", prepare_activation},
    {"Sin", "f", "", prepare_unary},
    {"Slice", "aii|ii", "", prepare_slice},
    {"Softmax", "f", "axis ", prepare_softmax},
    {"Split", "a|i", "axis split num_outputs ", prepare_split},
    {"Sqrt", "f", "", prepare_unary},
    {"Squeeze", "a|i", "axes ", prepare_squeeze},
    {"Sub", "n0", "", prepare_arithmetic},
    {"Sum", "f|0*", "", prepare_arithmetic},
    {"Tanh", "f", "", prepare_activation},
    {"Tile", "ai", "", prepare_tile},
    {"TopK", "fi", "axis largest sorted ", prepare_top_k},
    {"Transpose", "a", "perm ", prepare_transpose},
    {"Unsqueeze", "a|i", "axes ", prepare_unsqueeze},
    {"Where", "ba1", "", prepare_where},
    {"Xor", "bb", "", prepare_comparison},
});

constexpr auto kFused = std::to_array<Operator>({
    {"Attention", "fff|fiiii", "heads key_size value_size scale zeroes_nan ", prepare_attention},
    {"CachedAttention", "f|fff", "heads key_heads key_size layer scale value_size zeroes_nan ",
     prepare_cached_attention},
    {"Convolve", "aa|ffa", "auto_pad dilations group kernel_shape method pads strides zero ",
     prepare_convolve, true},
    {"Finish", "a|a", "scales zero ", prepare_finish, true},
    {"Gate", "ff", "", prepare_gate, true},
    {"Gelu", "f", "approximate rank ", prepare_activation},
    {"Int8MatMul", "usff", "transposed zero ", prepare_int8_product},
    {"Join", "f|0*", "", prepare_join, true},
    {"MatMul", "ff", "transposed ", prepare_matmul},
    {"MeanOfPixels", "f", "", prepare_mean_of_pixels, true},
    {"Pool", "f",
     "auto_pad averages ceil_mode count_include_pad dilations kernel_shape pads storage_order "
     "strides ",
     prepare_pool, true},
    {"QuantizeRows", "f", "depth least_step zero ", prepare_quantize_rows},
    {"QuickGelu", "f", "rank ", prepare_activation},
    {"Resample", "f|i",
     "antialias coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode scales ",
     prepare_resample, true},
    {"Rotate", "f", "block factor ", prepare_rotation},
    {"Shortlist", "ffsff", "listed ", prepare_shortlist},
    {"Silu", "f", "rank ", prepare_activation},
    {"UnfoldPixels", "f", "blocksize mode ", prepare_unfold_pixels},
});

bool fits(char letter, DType dtype, const std::vector<DType>& earlier) {
  const bool is_index = dtype == DType::i32 || dtype == DType::i64;
  switch (letter) {
    case 'a':
      return element_bytes(dtype) > 0;
    case 'b':
      return dtype == DType::boolean;
    case 'f':
      return dtype == DType::f32;
    case 'i':
      return is_index;
    case 'n':
      return is_index || dtype == DType::f32;
    case 's':
      return dtype == DType::i8;
    case 'u':
      return dtype == DType::u8;
    default:
      return dtype == earlier.at(static_cast<size_t>(letter - '0'));
  }
}

// Fills the setup's lists, if the inputs are as the row wants them.
bool read_inputs(std::string letters, const Surroundings& surroundings, Setup& setup) {
  const Node& node = setup.node;
  size_t required = std::min(letters.find('|'), letters.size());
  std::erase(letters, '|');
  if (letters.ends_with('*')) {
    required = std::max(required, node.inputs.size());
    letters.pop_back();
    letters.resize(required, letters.back());
  }
  if (node.inputs.size() > letters.size()) return false;
  for (size_t i = 0; i < letters.size(); ++i) {
    const DType dtype = node.has_input(i) ? surroundings.type_of(node.inputs[i]) : DType::undefined;
    if (node.has_input(i) ? !fits(letters[i], dtype, setup.types) : i < required) return false;
    setup.types.push_back(dtype);
    setup.constants.push_back(node.has_input(i) ? surroundings.constant_of(node.inputs[i])
                                                : nullptr);
  }
  return true;
}

bool understands(const Operator& row, const Node& node) {
  const std::string known = strf(" {}{}", row.attributes, row.has_epilogue ? kEpilogue : "");
  return std::ranges::all_of(node.attributes, [&](const auto& attribute) {
    return known.find(" " + attribute.first + " ") != std::string::npos;
  });
}

}  // namespace

bool knows_opset(int64_t opset) { return opset >= 11 && opset <= 26; }

std::span<const Operator> standard_operators() { return kStandard; }

MaybePrepared prepare_node(const Node& node, const Surroundings& surroundings,
                           size_t* input_count) {
  if (!knows_opset(surroundings.opset)) return std::nullopt;
  if (!node.domain.empty() && node.domain != kFusedDomain) return std::nullopt;
  const auto rows = node.domain.empty() ? standard_operators() : std::span<const Operator>(kFused);
  const auto row = std::ranges::find(rows, node.op, &Operator::name);
  Setup setup{node, surroundings.opset, {}, {}, surroundings.weights};
  if (row == rows.end() || !understands(*row, node) ||
      !read_inputs(std::string(row->inputs), surroundings, setup)) {
    return std::nullopt;
  }
  if (input_count) *input_count = setup.types.size();
  auto prepared = row->prepare(setup);
  if (prepared && prepared->outputs.size() != node.outputs.size()) return std::nullopt;
  return prepared;
}

}  // namespace burnish::engine
