#include "burnish/passes/quantize/block_weights.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

// Longer blocks are faster, and shorter ones more exact.
constexpr int64_t kInt8Block = 128;
constexpr int64_t kInt4Block = 64;
constexpr int64_t kIntegerArithmetic = 4;  // MatMulNBits' accuracy_level
// With 16 levels, clipping the largest weight a little often costs less than the coarser steps.
constexpr std::array<float, 3> kClips = {1, 0.92F, 0.84F};

// From 0 to 2 * zero - 1.
int level_of(float weight, float inverse, int zero) {
  const auto middle = static_cast<float>(zero);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround is a call.
  return static_cast<int>(std::clamp(weight * inverse + middle, 0.0F, 2 * middle - 1) + 0.5F);
}

// There is one more level below zero than above, so the scale takes the sign that puts the largest
// weight there.
float scale_for(std::span<const float> block, int bits) {
  const int zero = 1 << (bits - 1);
  const float largest = std::ranges::max(block, {}, [](float weight) { return std::abs(weight); });
  float best = largest / static_cast<float>(-zero);
  if (!std::isnormal(best)) return 0;
  if (bits == 8) return best;
  const float whole = best;
  float least = INFINITY;
  for (const float clip : kClips) {
    const float scale = clip * whole;
    const float inverse = 1 / scale;
    float error = 0;
    for (const float weight : block) {
      const float gap = weight - scale * static_cast<float>(level_of(weight, inverse, zero) - zero);
      error += gap * gap;
    }
    if (error >= least) continue;
    least = error;
    best = scale;
  }
  return best;
}

void write_layer(Builder& build, const Graph& graph, const Layer& layer, int bits) {
  const Tensor stored = graph.constants.at(layer.weight).aligned();
  const Tensor weight = layer.outputs_first ? stored : transposed(stored);
  const int64_t outputs = weight.shape()[0];
  const int64_t inputs = weight.shape()[1];
  const int64_t length = bits == 8 ? kInt8Block : kInt4Block;
  const int64_t blocks = (inputs + length - 1) / length;
  const int zero = 1 << (bits - 1);

  std::vector<uint8_t> packed(static_cast<size_t>(outputs * blocks * length * bits / 8));
  std::vector<float> scales;
  for (int64_t i = 0; i < outputs * blocks; ++i) {
    const int64_t first = i % blocks * length;
    const auto block = weight.values<float>().subspan(i / blocks * inputs + first,
                                                      std::min(length, inputs - first));
    const float scale = scales.emplace_back(scale_for(block, bits));
    const float inverse = scale == 0 ? 0 : 1 / scale;
    for (int64_t k = 0; k < length; ++k) {
      const int level = k < std::ssize(block) ? level_of(block[k], inverse, zero) : zero;
      const int64_t bit = (i * length + k) * bits;
      packed[bit / 8] |= static_cast<uint8_t>(level << (bit % 8));
    }
  }

  Node node{
      "MatMulNBits",
      {layer.input,
       build.constant(layer.weight + "/blocks",
                      Tensor::of<uint8_t>({outputs, blocks, length * bits / 8}, packed)),
       build.constant(layer.weight + "/scales", Tensor::of<float>({outputs, blocks}, scales))},
      {build.redefine(layer.sum)},
      {{"K", inputs},
       {"N", outputs},
       {"bits", int64_t{bits}},
       {"block_size", length},
       {"accuracy_level", kIntegerArithmetic}},
      build.fresh(layer.name),
      "com.microsoft"};
  if (layer.bias.empty()) return build.append(std::move(node));
  const std::string product = node.outputs[0] = build.fresh(layer.name + "/product");
  build.append(std::move(node));
  build.node("Add", {product, layer.bias}, {}, layer.sum);
}

}  // namespace

Model quantize_blocks(const Model& model, int bits) {
  Model quantized = model;
  quantized.opsets.try_emplace("com.microsoft", 1);
  Builder build(quantized);
  for (const Layer& layer : find_layers(model.graph, {})) {
    if (is_matrix_product(layer)) write_layer(build, model.graph, layer, bits);
  }
  build.finish();
  return quantized;
}

}  // namespace burnish
