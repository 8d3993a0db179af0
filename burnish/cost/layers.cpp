#include "burnish/cost/layers.h"

#include <algorithm>

namespace burnish {

TracedLayer layer_of(const Product& product, const std::vector<TracedValue>& inputs, DType result,
                     const std::optional<WidthMark>& mark, std::vector<Stored>& stored) {
  const TracedValue inner{.dtype = result, .varies = true};
  const TracedValue* left = product.left ? &inputs.at(*product.left) : &inner;
  const TracedValue* right = product.right.empty() ? &inner : &inputs.at(product.right[0]);
  const auto is_weight = [](const TracedValue* value) { return !value->weights.empty(); };
  const auto is_whole_weight = [&](const TracedValue* value) {
    return is_weight(value) && value->elements() <= elements_of(value->weights, stored);
  };
  if (!mark && product.right.size() == 1 && is_weight(left) && right->varies)
    std::swap(left, right);

  TracedLayer traced{.multiplications = product.multiplications,
                     .of_weights = is_whole_weight(left) && is_whole_weight(right)};
  LayerCost& layer = traced.layer;
  layer.left_bits = product.left_bits > 0 ? product.left_bits : left->bits();
  layer.right_bits = product.right_bits > 0 ? product.right_bits : right->bits();
  layer.right_is_weight = mark ? mark->right_is_weight : !right->varies;
  if (mark && mark->left_bits > 0) layer.left_bits = mark->left_bits;
  if (mark && mark->right_bits > 0) layer.right_bits = mark->right_bits;
  if (!layer.right_is_weight) return traced;

  traced.weights = right->weights;
  for (size_t i = 1; i < product.right.size(); ++i) {
    const std::set<size_t>& more = inputs.at(product.right[i]).weights;
    traced.weights.insert(more.begin(), more.end());
  }
  if (traced.weights.empty()) {
    // Nothing is stored for it: it is computed, or only its mark calls it a weight.
    traced.weights = {stored.size()};
    stored.push_back({right->elements(), 0});
  }
  if (product.packed_weights > 0) stored[*traced.weights.begin()].elements = product.packed_weights;

  traced.sources = traced.weights;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TracedValue& input = inputs[i];
    traced.sources.insert(input.sources.begin(), input.sources.end());
    const bool is_operand = i == product.left || std::ranges::count(product.right, i) > 0;
    // What else a quantized operator reads is its bias, scales and zero points.
    if (is_operand || is_float(right->dtype)) continue;
    for (const size_t weight : input.weights) stored[weight].is_parameter = i == product.bias;
  }
  for (const size_t weight : traced.weights) stored[weight].is_parameter = true;
  return traced;
}

}  // namespace burnish
