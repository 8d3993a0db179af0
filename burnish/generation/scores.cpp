#include "burnish/generation/scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "burnish/engine/kernels/table.h"

namespace burnish {
namespace {

// Every processor has vectors of this width.
using Quad = float __attribute__((vector_size(16)));
constexpr size_t kQuad = 4;

Quad quad_at(const float* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof quad);
  return quad;
}

Quad quad_of(float value) { return Quad{value, value, value, value}; }

Quad greater_of(Quad next, Quad top) { return next > top ? next : top; }

const engine::FloatKernels& float_kernels() {
  static const engine::FloatKernels& kernels = *engine::best_kernel_set().floats;
  return kernels;
}

}  // namespace

float greatest_score(std::span<const float> scores) {
  Quad a = quad_of(kRuledOut);
  Quad b = a;
  Quad c = a;
  Quad d = a;
  size_t i = 0;
  for (; i + 4 * kQuad <= scores.size(); i += 4 * kQuad) {
    a = greater_of(quad_at(&scores[i]), a);
    b = greater_of(quad_at(&scores[i + kQuad]), b);
    c = greater_of(quad_at(&scores[i + 2 * kQuad]), c);
    d = greater_of(quad_at(&scores[i + 3 * kQuad]), d);
  }
  a = greater_of(greater_of(a, b), greater_of(c, d));
  float top = std::max(std::max(a[0], a[1]), std::max(a[2], a[3]));
  for (; i < scores.size(); ++i) top = std::max(top, scores[i]);
  return top;
}

void shift_scores(std::span<float> scores, float by) {
  float_kernels().add(scores.data(), 1, &by, 0, scores.data(), scores.size());
}

void divide_scores(std::span<float> scores, float by) {
  float_kernels().divide(scores.data(), 1, &by, 0, scores.data(), scores.size());
}

float weigh_scores(std::span<const float> scores, float top, float floor, float* weights) {
  const engine::FloatKernels& kernels = float_kernels();
  const size_t count = scores.size();
  if (floor <= std::numeric_limits<float>::lowest()) {
    kernels.subtract(scores.data(), 1, &top, 0, weights, count);
  } else {
    size_t i = 0;
    for (; i + kQuad <= count; i += kQuad) {
      const Quad quad = quad_at(&scores[i]);
      const Quad behind = quad >= floor ? quad - top : quad_of(kRuledOut);
      std::memcpy(weights + i, &behind, sizeof behind);
    }
    for (; i < count; ++i) weights[i] = scores[i] >= floor ? scores[i] - top : kRuledOut;
  }
  kernels.activate(engine::Activation::exp, weights, weights, count);
  return kernels.sum(weights, count);
}

float log_weight(std::span<const float> scores, float top) {
  alignas(64) std::array<float, 2048> weights;  // they stay in the first cache
  double sum = 0;
  for (size_t i = 0; i < scores.size(); i += weights.size()) {
    sum += weigh_scores(scores.subspan(i, std::min(weights.size(), scores.size() - i)), top,
                        kRuledOut, weights.data());
  }
  return static_cast<float>(std::log(sum));
}

}  // namespace burnish
