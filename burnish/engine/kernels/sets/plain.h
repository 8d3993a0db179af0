#pragma once

#include "burnish/engine/kernels/map_kernels.h"
#include "burnish/engine/kernels/vectors.h"

namespace burnish::engine {

// An instruction set in plain C++, on vectors of any width.
template <typename FloatVector, typename IntVector, typename WordVector, int FloatRows>
struct Plain {
  using Floats = FloatVector;
  using Ints = IntVector;
  using Words = WordVector;
  using Shorts = uint16_t __attribute__((vector_size(16)));
  static constexpr int kWindowPixels = 2;
  static constexpr int kLanes = sizeof(Floats) / sizeof(float);
  static constexpr int kFloatRows = FloatRows;

  __attribute__((noinline)) static Floats fma(Floats a, Floats b, Floats c) {
    for (int k = 0; k < kLanes; ++k) c[k] = __builtin_fmaf(a[k], b[k], c[k]);
    return c;
  }
  // Both give `b` if either is NaN.
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }

  static float greatest(Floats x) {
    float top = x[0];
    for (int k = 1; k < kLanes; ++k) top = x[k] > top ? x[k] : top;
    return top;
  }
  // Of numbers that are at most 255. Far below 0, any negative result will do.
  static Ints round(Floats x) {
    return bits_of<Plain>(max(x, all<Plain>(-1)) + kRounder) - kRounderBits;
  }

  template <typename Vector>
  __attribute__((noinline)) static Vector from_bytes(const uint8_t* bytes) {
    Vector vector{};
    for (size_t k = 0; k < sizeof vector / sizeof vector[0]; ++k) vector[k] = bytes[k];
    return vector;
  }
  static Ints widen(const uint8_t* bytes) { return from_bytes<Ints>(bytes); }
  static Shorts widen_to_shorts(const uint8_t* bytes) { return from_bytes<Shorts>(bytes); }

  // Each lane is held within 0 to 255.
  __attribute__((noinline)) static void store_lanes(uint8_t* to, const Ints* parts, int count) {
    for (int i = 0; i < count; ++i) {
      const int32_t value = parts[i / kLanes][i % kLanes];
      to[i] = static_cast<uint8_t>(value < 0 ? 0 : value > 255 ? 255 : value);
    }
  }
  static void store_group(uint8_t* to, const Ints* parts) { store_lanes(to, parts, kGroup); }
  static void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const Ints parts[] = {a, b, c, d};
    store_lanes(to, parts, 4 * kLanes);
  }

  // Signed halves, in sums that wrap around.
  __attribute__((noinline)) static Ints dot_pairs(Ints sums, Ints left, Ints right) {
    auto words = __builtin_bit_cast(Words, sums);
    for (int k = 0; k < kLanes; ++k) {
      for (int bit = 0; bit < 32; bit += 16)
        words[k] += static_cast<int16_t>(left[k] >> bit) * static_cast<int16_t>(right[k] >> bit);
    }
    return __builtin_bit_cast(Ints, words);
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
