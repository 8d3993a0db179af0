#pragma once

#include "burnish/engine/kernels/kernels.h"
#include "burnish/engine/kernels/vectors.h"

// Kernels that work on one row of floats.

namespace burnish::engine {

template <typename S, char Op>
void arithmetic(const void* left, size_t left_step, const void* right, size_t right_step,
                void* result, size_t count) {
  const auto* a = static_cast<const float*>(left);
  const auto* b = static_cast<const float*>(right);
  const auto apply = [](Floats<S> x, Floats<S> y) {
    return Op == '+' ? x + y : Op == '-' ? x - y : Op == '*' ? x * y : x / y;
  };
  const Floats<S> one_a = all<S>(*a);
  const Floats<S> one_b = all<S>(*b);
  each_vector<S>(static_cast<float*>(result), count, [=](const auto& get) {
    return apply(left_step == 0 ? one_a : get(a), right_step == 0 ? one_b : get(b));
  });
}

// 1 / (1 + 2^x)
template <typename S>
BURNISH_INLINE Floats<S> logistic(Floats<S> x) {
  const Floats<S> share = 1 / (1 + power_of_two<S>(S::max(all<S>(-100), x)));
  return x > 100 ? Floats<S>{} : share;
}

// max(x, 0) - |x| * P(normal > |x|), within 6e-7. The polynomial is the probability's logarithm.
template <typename S>
BURNISH_INLINE Floats<S> gelu(Floats<S> x) {
  const Floats<S> far = S::min(all<S>(6), magnitude<S>(x));
  const Floats<S> tail = power_of_two<S>(polynomial<S>(
      far, -1.0F, -1.15102275F, -0.459531756F, -0.0522095015F, 0.00722390489F, -0.000491614917F));
  return S::fma(-far, tail, S::max(Floats<S>{}, x));
}

template <typename S>
BURNISH_INLINE Floats<S> hyperbolic_tangent(Floats<S> x) {
  const Floats<S> near =
      x * polynomial<S>(x * x, 1.0F, -0.333332993F, 0.133312345F, -0.0535641233F, 0.0187511571F);
  return magnitude<S>(x) < 0.4F ? near
                                : S::fma(all<S>(-2), logistic<S>(x * (2 * kLog2E)), all<S>(1));
}

template <typename S>
BURNISH_INLINE Floats<S> hard_swish(Floats<S> x) {
  return x * S::min(all<S>(1), S::max(Floats<S>{}, S::fma(x, all<S>(1.0F / 6), all<S>(0.5F))));
}

// Far smaller weights of a softmax count for nothing, and would make denormal products.
inline constexpr int kLeastWeightPower = -64;

// Zero where the result would be under 2^Least.
template <typename S, int Least>
BURNISH_INLINE Floats<S> exponential(Floats<S> x) {
  const Floats<S> power = x * kLog2E;
  return power < static_cast<float>(Least) ? Floats<S>{} : power_of_two<S>(power);
}

template <typename S>
void activate(Activation kind, const float* x, float* out, size_t count) {
  const auto with = [&](const auto& function) {
    each_vector<S>(out, count, [&](const auto& get) { return function(get(x)); });
  };
  using V = Floats<S>;
  switch (kind) {
    case Activation::relu:
      return with([](V v) { return S::max(V{}, v); });
    case Activation::gelu:
      return with([](V v) { return gelu<S>(v); });
    case Activation::gelu_tanh:
      return with(
          [](V v) { return v * logistic<S>(v * polynomial<S>(v * v, -2.3022082F, -0.10294324F)); });
    case Activation::silu:
      return with([](V v) { return v * logistic<S>(v * -kLog2E); });
    case Activation::quick_gelu:
      return with([](V v) { return v * logistic<S>(v * (-1.702F * kLog2E)); });
    case Activation::hard_swish:
      return with([](V v) { return hard_swish<S>(v); });
    case Activation::sigmoid:
      return with([](V v) { return logistic<S>(v * -kLog2E); });
    case Activation::tanh:
      return with([](V v) { return hyperbolic_tangent<S>(v); });
    case Activation::exp:
      return with([](V v) { return exponential<S, -125>(v); });
  }
}

// Element i of a row goes into running sum i % kSums, whatever the width of a vector.
inline constexpr int kSums = 32;

template <typename S>
BURNISH_INLINE float sum_in_halves(Floats<S> (&sums)[kSums / S::kLanes]) {
  BURNISH_UNROLL for (int half = kSums / S::kLanes / 2; half > 0; half /= 2) {
    BURNISH_UNROLL for (int v = 0; v < half; ++v) sums[v] += sums[v + half];
  }
  float lanes[S::kLanes];
  store<S>(lanes, sums[0]);
  BURNISH_UNROLL for (int half = S::kLanes / 2; half > 0; half /= 2) {
    BURNISH_UNROLL for (int k = 0; k < half; ++k) lanes[k] += lanes[k + half];
  }
  return lanes[0];
}

// `add(sums, vector)` must leave a sum as it is for `neutral`.
template <typename S, typename Add>
BURNISH_INLINE float sum_over(const float* x, size_t count, float neutral, const Add& add) {
  constexpr int kVectors = kSums / S::kLanes;
  Floats<S> sums[kVectors] = {};
  const auto take = [&](const float* from) {
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = add(sums[v], load<S>(from + v * S::kLanes));
    }
  };
  size_t i = 0;
  for (; i + kSums <= count; i += kSums) take(x + i);
  if (i < count) {
    float rest[kSums];
    for (size_t k = 0; k < kSums; ++k) rest[k] = i + k < count ? x[i + k] : neutral;
    take(rest);
  }
  return sum_in_halves<S>(sums);
}

template <typename S>
float sum(const float* x, size_t count) {
  return sum_over<S>(x, count, 0, [](Floats<S> sums, Floats<S> v) { return sums + v; });
}

template <typename S>
void normalize(const float* x, const float* scale, const float* shift, float epsilon, float* out,
               size_t count) {
  const float mean = sum<S>(x, count) / static_cast<float>(count);
  const float squares = sum_over<S>(x, count, mean, [&](Floats<S> sums, Floats<S> v) {
    return S::fma(v - mean, v - mean, sums);
  });
  const float factor = 1 / __builtin_sqrtf(squares / static_cast<float>(count) + epsilon);
  each_vector<S>(out, count, [=](const auto& get) {
    return S::fma((get(x) - mean) * factor, scale ? get(scale) : all<S>(1),
                  shift ? get(shift) : Floats<S>{});
  });
}

template <typename S>
void quantize(const float* x, size_t count, int zero, float least_step, uint8_t* row) {
  constexpr size_t kRun = 4 * S::kLanes;
  const size_t whole = count / kDepthUnit * kDepthUnit;
  const size_t depth = whole == count ? count : whole + kDepthUnit;
  float rest[kDepthUnit];
  for (size_t i = whole; i < depth; ++i) rest[i - whole] = i < count ? x[i] : 0;
  const auto run_at = [&](size_t i) { return i < whole ? x + i : rest + (i - whole); };

  // As integers, magnitudes keep their order, and NaN is above infinity.
  const auto greater = [](Ints<S> a, Ints<S> b) { return a > b ? a : b; };
  Ints<S> tops{};
  for (size_t i = 0; i < depth; i += kRun) {
    const float* run = run_at(i);
    const auto at = [&](int v) { return bits_of<S>(load<S>(run + v * S::kLanes)) & INT32_MAX; };
    tops = greater(tops, greater(greater(at(0), at(1)), greater(at(2), at(3))));
  }
  int32_t top_bits = 0;
  BURNISH_UNROLL for (int k = 0; k < S::kLanes; ++k) {
    top_bits = tops[k] > top_bits ? tops[k] : top_bits;
  }
  const auto top = __builtin_bit_cast(float, top_bits);
  const float step = top * (zero == 0 ? 1.0F / 255 : 1.0F / 127) + top * 0 + least_step;
  __builtin_memcpy(row + depth, &step, sizeof step);

  const Floats<S> inverse = all<S>(1 / step);
  const Floats<S> rounder = all<S>(kRounder + static_cast<float>(zero));
  for (size_t i = 0; i < depth; i += kRun) {
    const float* run = run_at(i);
    const auto at = [&](int v) {
      const Floats<S> rounded = S::fma(load<S>(run + v * S::kLanes), inverse, rounder);
      return (bits_of<S>(rounded) & INT32_MAX) - kRounderBits;
    };
    S::store_bytes(row + i, at(0), at(1), at(2), at(3));
  }
}

}  // namespace burnish::engine
