// The shapes that operators which compute give.

#include <algorithm>
#include <cmath>

#include "burnish/passes/analysis/shape_inference.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

std::optional<Sizes> multiplied(const Node& node, Inference& known) {
  Sizes left = known.shape(node, 0);
  Sizes right = known.shape(node, 1);
  if (left.size() < 2 || right.size() < 2) return std::nullopt;
  if (node.get<int64_t>("transA", 0) != 0) std::ranges::reverse(left);
  if (node.get<int64_t>("transB", 0) != 0) std::ranges::reverse(right);
  Sizes shape = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2},
                                 known.symbols);
  shape.insert(shape.end(), {left[left.size() - 2], right.back()});
  known.symbols.equate(left.back(), right[right.size() - 2]);
  return shape;
}

// For a convolution, a transposed one, or a pool.
std::optional<Sizes> windowed(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  if (shape.size() < 3) return std::nullopt;
  const size_t rank = shape.size() - 2;
  const Ints given = node.get<Ints>("kernel_shape", {});
  Sizes kernel(given.begin(), given.end());
  const bool spreads = node.is("ConvTranspose");
  if (node.has_input(1)) {
    const Sizes weights = known.shape(node, 1);
    if (weights.size() != shape.size()) return std::nullopt;
    kernel.assign(weights.begin() + 2, weights.end());
    shape[1] = spreads ? weights[1] * node.get<int64_t>("group", 1) : weights[0];
  }
  const Ints strides = node.get<Ints>("strides", Ints(rank, 1));
  const Ints dilations = node.get<Ints>("dilations", Ints(rank, 1));
  const Ints pads = node.get<Ints>("pads", Ints(2 * rank));
  const Ints extra = node.get<Ints>("output_padding", Ints(rank));
  if (kernel.size() != rank || strides.size() != rank || dilations.size() != rank ||
      pads.size() != 2 * rank || extra.size() != rank || std::ranges::min(strides) < 1) {
    return std::nullopt;
  }
  const bool same = node.get<std::string>("auto_pad", "").starts_with("SAME");
  const bool has_rule = !node.find<Ints>("output_shape") && node.get<int64_t>("ceil_mode", 0) == 0;
  for (size_t i = 0; i < rank; ++i) {
    Size& size = shape[i + 2];
    const Size reach = (kernel[i] - 1) * dilations[i] + 1 - pads[i] - pads[i + rank];
    if (!has_rule || (spreads && same)) {
      size = Size::unknown();
    } else if (spreads) {
      size = (size - 1) * strides[i] + reach + extra[i];
    } else {
      size = known.symbols.floor_quotient(size - (same ? 1 : reach), strides[i]) + 1;
      known.symbols.note_length(size);
    }
  }
  return shape;
}

std::optional<Sizes> resized(const Node& node, Inference& known) {
  if (node.find<Ints>("axes") ||
      node.get<std::string>("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      node.get<std::string>("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    return std::nullopt;
  }
  if (node.has_input(3)) return known.elements(node, 3);
  Sizes shape = known.shape(node, 0);
  const Tensor* scales = node.has_input(2) ? known.index.constant(node.inputs[2]) : nullptr;
  if (!scales || scales->size() != shape.size()) return std::nullopt;
  const std::vector<float> factors = scales->to_floats();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const float factor = factors[axis];
    const bool is_whole = factor == std::floor(factor) && std::abs(factor) < 1e6F;
    shape[axis] = is_whole ? shape[axis] * static_cast<int64_t>(factor) : Size::unknown();
  }
  return shape;
}

std::optional<Sizes> attended(const Node& node, const Attention& attention, Inference& known) {
  Sizes shape = known.shape(node, 0);
  if (shape.size() != 3) return std::nullopt;
  shape[2] = attention.heads * attention.value_size;
  const Sizes keys = known.shape(node, 1);
  const Sizes values = known.shape(node, 2);
  if (keys.size() == 3 && values.size() == 3) known.symbols.equate(keys[1], values[1]);
  const Sizes mask = known.shape(node, 3);
  return mask.size() == 4 ? broadcast_shapes(shape, {mask[0], mask[2], 1}, known.symbols) : shape;
}

}  // namespace

Sizes broadcast_shapes(Sizes a, Sizes b, Symbols& symbols) {
  if (a.size() < b.size()) std::swap(a, b);
  const size_t first = a.size() - b.size();
  for (size_t axis = 0; axis < b.size(); ++axis)
    a[first + axis] = symbols.broadcast(a[first + axis], b[axis]);
  return a;
}

std::optional<Sizes> layer_shape(const Node& node, Inference& known) {
  if (const auto attention = as_attention(node)) return attended(node, *attention, known);
  if (!node.domain.empty()) return std::nullopt;
  const std::string& op = node.op;
  if (op == "MatMul" || op == "Gemm" || op == "MatMulInteger") return multiplied(node, known);
  if (op == "Resize") return resized(node, known);
  Sizes shape = known.shape(node, 0);
  if (has_trait(node, trait::same_shape)) return shape;
  if (op.starts_with("Global") && shape.size() >= 2) {
    std::fill(shape.begin() + 2, shape.end(), 1);
    return shape;
  }
  if (has_trait(node, trait::product | trait::pool)) return windowed(node, known);
  if (!is_elementwise(node)) return std::nullopt;
  for (size_t i = 1; i < node.inputs.size(); ++i)
    shape = broadcast_shapes(shape, known.shape(node, i), known.symbols);
  return shape;
}

}  // namespace burnish
