#pragma once

#include <immintrin.h>

#include "burnish/engine/kernels/vectors.h"

namespace burnish::engine {

// `File` is a type of the including file's own, which keeps what is made from this in that file.
template <typename File>
struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 8;
  static constexpr int kFloatRows = 4;

  static BURNISH_INLINE Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  static BURNISH_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  static BURNISH_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }

  static BURNISH_INLINE void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const auto halve = [](Ints low, Ints high) {
      return _mm256_packs_epi32(__builtin_bit_cast(__m256i, low),
                                __builtin_bit_cast(__m256i, high));
    };
    const __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(halve(a, b), halve(c, d)),
                                                      _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    __builtin_memcpy(to, &bytes, sizeof bytes);
  }
};

}  // namespace burnish::engine
