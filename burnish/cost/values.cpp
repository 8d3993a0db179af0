#include "burnish/cost/values.h"

#include <algorithm>
#include <bit>

#include "burnish/base/checked.h"
#include "burnish/cost/operators.h"
#include "burnish/cost/products.h"

namespace burnish {
namespace {

bool is_narrow(DType dtype) {
  return !is_float(dtype) && dtype != DType::boolean && bit_width(dtype) <= 16;
}

int quantized_width(const TracedValue& value) {
  return value.narrowed_to > 0 || is_narrow(value.dtype) ? value.bits() : 0;
}

// Widths that ONNX has no type for are written as a Clip of the quantized integers.
int clipped_width(const std::vector<TracedValue>& inputs) {
  if (inputs.size() < 3 || !is_narrow(inputs[0].dtype)) return 0;
  const auto low = inputs[1].integer;
  const auto high = inputs[2].integer;
  if (!low || !high || *high <= *low) return 0;
  return static_cast<int>(
      std::bit_width(static_cast<uint64_t>(*high) - static_cast<uint64_t>(*low)));
}

}  // namespace

int64_t TracedValue::bytes() const {
  return checked_add(checked_mul(elements(), bit_width(dtype)), 7) / 8;
}

TracedValue store(const ValueInfo& type, std::vector<Stored>& stored) {
  TracedValue value{type.dtype, fixed_shape(type)};
  const bool is_array = value.shape && !value.shape->empty();
  value.sources = {stored.size()};
  if (is_array) value.weights = value.sources;
  stored.push_back({value.elements(), value.bytes(),
                    is_array && (is_float(type.dtype) || is_narrow(type.dtype))});
  return value;
}

int64_t elements_of(const std::set<size_t>& weights, const std::vector<Stored>& stored) {
  int64_t count = 0;
  for (const size_t weight : weights) count = checked_add(count, stored[weight].elements);
  return count;
}

TracedValue result_of(const Node& node, const std::vector<TracedValue>& inputs,
                      std::vector<Stored>& stored) {
  TracedValue result;
  if (inputs.empty() || reads_only_shapes(node)) return result;
  const bool rescales = std::ranges::any_of(inputs, &TracedValue::is_scale);
  for (size_t i = 0; i < inputs.size(); ++i) {
    result.varies = result.varies || inputs[i].varies;
    if (has_product_rule(node)) continue;
    const bool is_scale = rescales || is_scale_input(node, i);
    if (!is_scale && node.op != "DequantizeLinear") continue;
    for (const size_t weight : inputs[i].weights) stored[weight].is_parameter = !is_scale;
  }
  if (keeps_width(node)) result.narrowed_to = quantized_width(inputs[0]);
  if (node.is("Clip")) result.narrowed_to = clipped_width(inputs);
  if (result.varies) return result;

  // Scaling, masking or shifting a weight leaves it that weight.
  const TracedValue& largest =
      keeps_width(node) ? inputs[0] : *std::ranges::max_element(inputs, {}, [&](const auto& input) {
        return elements_of(input.weights, stored);
      });
  const bool joins = node.is("Concat") || node.op == "concatenate" || has_product_rule(node);
  result.weights = largest.weights;
  if (result.narrowed_to == 0 && !has_product_rule(node)) {
    result.narrowed_to = quantized_width(largest);
  }
  for (const TracedValue& input : inputs) {
    result.sources.insert(input.sources.begin(), input.sources.end());
    if (joins) result.weights.insert(input.weights.begin(), input.weights.end());
  }
  return result;
}

}  // namespace burnish
