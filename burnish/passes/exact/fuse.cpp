// Moves padding, and a scale and shift per channel, into the layer beside them.

#include <algorithm>
#include <cmath>

#include "burnish/passes/exact/inputs.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// A Conv, ConvTranspose, Gemm or MatMul with constant f32 weights and its channels on axis 1 of
// its output. The weights are [groups, rows, channels / groups, run] in memory.
struct FusionTarget {
  const Node* node;
  const Tensor* weights;
  size_t groups = 1;
  size_t rows = 1;
  size_t channels = 0;
};

// y = scale * x + shift, per channel. An empty list changes nothing.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
};

// The layer that makes the value, if nothing but one node needs the value.
std::optional<FusionTarget> layer_behind(const std::string& value, PassContext& context) {
  const Node* node = context.index().producer(value);
  if (!node || !context.index().sole_reader(value) || !node->has_input(0)) return std::nullopt;
  const Tensor* weights = context.constant_input(*node, 1);
  if (!weights || weights->dtype() != DType::f32 || weights->rank() < 2 || weights->size() == 0) {
    return std::nullopt;
  }
  const auto first = static_cast<size_t>(weights->shape()[0]);
  const auto second = static_cast<size_t>(weights->shape()[1]);
  if (node->is("Conv")) return FusionTarget{node, weights, 1, 1, first};
  if (node->is("ConvTranspose")) {
    const auto groups = static_cast<size_t>(node->get<int64_t>("group", 1));
    if (groups == 0 || first % groups != 0) return std::nullopt;
    return FusionTarget{node, weights, groups, first / groups, groups * second};
  }
  if (weights->rank() != 2 || !(node->is("Gemm") || node->is("MatMul"))) return std::nullopt;
  if (node->is("MatMul")) {
    const auto dims = context.type(node->inputs[0]).shape;
    if (!dims || dims->size() != 2) return std::nullopt;
  }
  if (node->get<int64_t>("transB", 0) != 0) return FusionTarget{node, weights, 1, 1, first};
  return FusionTarget{node, weights, 1, first, second};
}

// One number per channel, from a constant that varies along no axis but `from_end` (1 is the last).
std::optional<std::vector<double>> per_channel(const Tensor* tensor, size_t channels,
                                               size_t from_end) {
  if (!tensor || !is_float(tensor->dtype())) return std::nullopt;
  if (tensor->size() == 1) return std::vector<double>(channels, tensor->to_doubles()[0]);
  if (tensor->size() != channels || tensor->rank() < from_end ||
      static_cast<size_t>(tensor->shape()[tensor->rank() - from_end]) != channels) {
    return std::nullopt;
  }
  return tensor->to_doubles();
}

std::optional<Tensor> if_finite(Tensor tensor) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(tensor.values<float>(), is_finite)) return std::nullopt;
  return tensor;
}

std::optional<Tensor> scaled_weights(const FusionTarget& layer, const std::vector<double>& scale) {
  Tensor result = Tensor::copy(DType::f32, layer.weights->shape(), layer.weights->data());
  auto* next = static_cast<float*>(result.mutable_data());
  const size_t run = result.size() / (layer.rows * layer.channels);
  const size_t per_group = layer.channels / layer.groups;
  for (size_t row = 0; row < layer.groups * layer.rows; ++row) {
    for (size_t column = 0; column < per_group; ++column) {
      const double factor = scale[row / layer.rows * per_group + column];
      for (size_t i = 0; i < run; ++i, ++next) *next = static_cast<float>(*next * factor);
    }
  }
  return if_finite(std::move(result));
}

std::optional<Tensor> new_bias(const FusionTarget& layer, const Affine& affine,
                               PassContext& context) {
  auto bias = layer.node->has_input(2)
                  ? per_channel(context.constant_input(*layer.node, 2), layer.channels, 1)
                  : std::vector<double>(layer.channels);
  if (!bias) return std::nullopt;
  for (size_t i = 0; i < layer.channels; ++i) {
    (*bias)[i] *= layer.node->get<float>("beta", 1);
    if (!affine.scale.empty()) (*bias)[i] *= affine.scale[i];
    if (!affine.shift.empty()) (*bias)[i] += affine.shift[i];
  }
  return if_finite(Tensor::of({std::ssize(*bias)}, *bias).cast(DType::f32));
}

// scale * (W x + b) + shift = (scale * W) x + (scale * b + shift)
std::optional<Patch> fuse(const FusionTarget& layer, const Affine& affine, const Node& follower,
                          PassContext& context) {
  Patch patch{.replaced = &follower, .absorbed = layer.node, .nodes = {*layer.node}};
  Node& fused = patch.nodes[0];
  fused.outputs = {follower.outputs[0]};
  if (fused.has_input(2) || !affine.shift.empty()) {
    const auto bias = new_bias(layer, affine, context);
    if (!bias) return std::nullopt;
    if (fused.op == "MatMul") fused.op = "Gemm";
    fused.attributes.erase("beta");
    fused.inputs.resize(3);
    fused.inputs[2] = context.add_constant(patch, fused.outputs[0] + "_bias", *bias);
  }
  if (!affine.scale.empty()) {
    const bool is_shared = !context.index().sole_reader(fused.inputs[1]);
    if (is_shared && layer.weights->bytes().size() > kSmallBytes) return std::nullopt;
    const auto weights = scaled_weights(layer, affine.scale);
    if (!weights) return std::nullopt;
    fused.inputs[1] = context.add_constant(patch, fused.inputs[1] + "_scaled", *weights);
  }
  return patch;
}

bool pads_with_zero(const Node& pad, PassContext& context) {
  if (pad.get<std::string>("mode", "constant") != "constant") return false;
  if (!pad.has_input(2)) return pad.get<float>("value", 0) == 0;
  const Tensor* value = context.constant_input(pad, 2);
  return value && is_filled_with(*value, 0);
}

// A Pad's amounts for every axis, also where it names only some.
std::optional<Ints> amounts_on_all_axes(const Node& pad, PassContext& context) {
  auto amounts = pad_amounts(pad, context);
  if (!amounts || !pad.has_input(3)) return amounts;
  const auto axes = ints_input(pad, 3, context.index());
  const auto dims = context.type(pad.inputs[0]).shape;
  if (!axes || !dims || amounts->size() != 2 * axes->size()) return std::nullopt;
  Ints all(2 * dims->size());
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto axis = normalized_axis((*axes)[i], dims->size());
    if (!axis) return std::nullopt;
    all[*axis] = (*amounts)[i];
    all[*axis + dims->size()] = (*amounts)[i + axes->size()];
  }
  return all;
}

}  // namespace

std::optional<Patch> fuse_pad(const Node& conv, PassContext& context) {
  const Node* pad = conv.op == "Conv" ? feeding_node(conv, context) : nullptr;
  if (!pad || !pad->is("Pad") || !pads_with_zero(*pad, context)) return std::nullopt;
  const auto auto_pad = conv.get<std::string>("auto_pad", "NOTSET");
  const auto amounts = amounts_on_all_axes(*pad, context);
  if ((auto_pad != "NOTSET" && auto_pad != "VALID") || !amounts) return std::nullopt;
  const size_t rank = amounts->size() / 2;
  if (rank < 3 || amounts->size() != 2 * rank) return std::nullopt;

  // A Conv can pad neither its batch and channel axes, nor by a negative amount.
  Ints pads = conv.get<Ints>("pads", Ints(2 * (rank - 2)));
  if (pads.size() != 2 * (rank - 2)) return std::nullopt;
  auto next = pads.begin();
  for (size_t i = 0; i < amounts->size(); ++i) {
    const int64_t amount = (*amounts)[i];
    if (amount < 0 || (i % rank < 2 && amount != 0)) return std::nullopt;
    if (i % rank < 2) continue;
    if (__builtin_add_overflow(*next, amount, &*next)) return std::nullopt;
    ++next;
  }
  Patch patch{.replaced = &conv, .absorbed = pad, .nodes = {conv}};
  patch.nodes[0].inputs[0] = pad->inputs[0];
  patch.nodes[0].attributes.erase("auto_pad");
  patch.nodes[0].attributes["pads"] = pads;
  return patch;
}

// scale = gamma / sqrt(variance + epsilon), shift = beta - mean * scale
std::optional<Patch> fuse_batch_norm(const Node& norm, PassContext& context) {
  // Before opset 14, further outputs are what asks for training.
  if (norm.op != "BatchNormalization" || !norm.has_input(0) || norm.outputs.size() != 1 ||
      norm.get<int64_t>("training_mode", 0) != 0 || norm.get<int64_t>("spatial", 1) == 0) {
    return std::nullopt;
  }
  const auto layer = layer_behind(norm.inputs[0], context);
  if (!layer) return std::nullopt;
  const auto operand = [&](size_t position) {
    return per_channel(context.constant_input(norm, position), layer->channels, 1);
  };
  const auto gamma = operand(1);
  const auto beta = operand(2);
  const auto mean = operand(3);
  const auto variance = operand(4);
  if (!gamma || !beta || !mean || !variance) return std::nullopt;

  Affine affine;
  for (size_t i = 0; i < layer->channels; ++i) {
    const double scale =
        (*gamma)[i] / std::sqrt((*variance)[i] + norm.get<float>("epsilon", 1e-5F));
    affine.scale.push_back(scale);
    affine.shift.push_back((*beta)[i] - (*mean)[i] * scale);
  }
  return fuse(*layer, affine, norm, context);
}

std::optional<Patch> fuse_scale_shift(const Node& node, PassContext& context) {
  if ((node.op != "Mul" && node.op != "Add") || node.inputs.size() != 2 ||
      node.outputs.size() != 1) {
    return std::nullopt;
  }
  const size_t position = context.constant_input(node, 1) ? 1 : 0;
  const Tensor* operand = context.constant_input(node, position);
  const Node* conv = context.index().producer(node.inputs[1 - position]);
  if (!operand || !conv || !(conv->is("Conv") || conv->is("ConvTranspose"))) return std::nullopt;
  const auto layer = layer_behind(node.inputs[1 - position], context);
  // A convolution's output has the rank of its weights, and broadcasting must not raise it.
  if (!layer || operand->rank() > layer->weights->rank()) return std::nullopt;
  const auto values = per_channel(operand, layer->channels, layer->weights->rank() - 1);
  if (!values) return std::nullopt;
  return fuse(*layer, node.op == "Mul" ? Affine{*values, {}} : Affine{{}, *values}, node, context);
}

}  // namespace burnish
