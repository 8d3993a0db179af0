#include "burnish/cost/model_cost.h"

#include <algorithm>
#include <span>

#include "burnish/base/checked.h"

namespace burnish {
namespace {

constexpr int64_t kBfloat16 = 16;

int64_t linear_width(int64_t bits) {
  if (bits <= 4) return 4;
  return bits <= 8 ? 8 : kBfloat16;
}

double ratio(int64_t cost, int64_t count, int64_t each) {
  if (count == 0) return 1;
  return static_cast<double>(cost) / (static_cast<double>(count) * static_cast<double>(each));
}

BitCost bit_cost_of(std::span<const LayerCost> layers) {
  BitCost sum;
  int64_t multiplications = 0;
  int64_t weights = 0;
  const auto add = [](int64_t& total, int64_t count, int64_t each) {
    total = checked_add(total, checked_mul(count, each));
  };
  for (const LayerCost& layer : layers) {
    const auto count = static_cast<int64_t>(layer.multiplications);
    const auto elements = static_cast<int64_t>(layer.weight_elements);
    const int64_t left = std::min<int64_t>(layer.left_bits, kBfloat16);
    const int64_t right = std::min<int64_t>(layer.right_bits, kBfloat16);
    add(sum.compute_cost, count, left * right);
    add(sum.compute_cost_linear, count, linear_width(std::max(left, right)));
    add(sum.memory_cost, elements, right);
    add(multiplications, count, 1);
    add(weights, elements, 1);
  }
  sum.compute_cost_ratio_to_bfloat16 =
      ratio(sum.compute_cost, multiplications, kBfloat16 * kBfloat16);
  sum.compute_cost_ratio_to_bfloat16_linear =
      ratio(sum.compute_cost_linear, multiplications, kBfloat16);
  sum.memory_cost_ratio_to_bfloat16 = ratio(sum.memory_cost, weights, kBfloat16);
  return sum;
}

}  // namespace

BitCost bit_cost(const LayerCost& layer) { return bit_cost_of({&layer, 1}); }
BitCost bit_cost(const ModelCost& cost) { return bit_cost_of(cost.layers); }

}  // namespace burnish
