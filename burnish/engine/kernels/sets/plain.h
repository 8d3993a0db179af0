#pragma once

#include "burnish/engine/kernels/vectors.h"

namespace burnish::engine {

// An instruction set in plain C++, on vectors of any width.
template <typename FloatVector, typename IntVector, int FloatRows>
struct Plain {
  using Floats = FloatVector;
  using Ints = IntVector;
  static constexpr int kLanes = sizeof(Floats) / sizeof(float);
  static constexpr int kFloatRows = FloatRows;

  __attribute__((noinline)) static Floats fma(Floats a, Floats b, Floats c) {
    for (int k = 0; k < kLanes; ++k) c[k] = __builtin_fmaf(a[k], b[k], c[k]);
    return c;
  }
  // Both give `b` if either is NaN.
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }

  // Each lane is held within 0 to 255.
  static void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const Ints parts[] = {a, b, c, d};
    for (int i = 0; i < 4 * kLanes; ++i) {
      const int32_t value = parts[i / kLanes][i % kLanes];
      to[i] = static_cast<uint8_t>(value < 0 ? 0 : value > 255 ? 255 : value);
    }
  }

  // Unsigned bytes times signed ones.
  __attribute__((noinline)) static Ints dot(Ints sums, Ints bytes, Ints weights) {
    for (int k = 0; k < kLanes; ++k) {
      for (int bit = 0; bit < 32; bit += 8)
        sums[k] += static_cast<uint8_t>(bytes[k] >> bit) * static_cast<int8_t>(weights[k] >> bit);
    }
    return sums;
  }
};

}  // namespace burnish::engine
