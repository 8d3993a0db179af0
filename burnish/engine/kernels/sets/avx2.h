#pragma once

#include <immintrin.h>

#include "burnish/engine/kernels/vectors.h"

namespace burnish::engine {

// `File` is a type of the including file's own, which keeps what is made from this in that file.
template <typename File>
struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Shorts = uint16_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 8;
  static constexpr int kWindowPixels = 7;
  static constexpr int kFloatRows = 4;

  static BURNISH_INLINE Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  static BURNISH_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  static BURNISH_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }

  static BURNISH_INLINE float greatest(Floats x) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_max_ss(half, _mm_movehdup_ps(half))[0];
  }
  static BURNISH_INLINE Ints round(Floats x) {
    return __builtin_bit_cast(Ints, _mm256_cvtps_epi32(x));
  }
  static BURNISH_INLINE Ints widen(const uint8_t* bytes) {
    return __builtin_bit_cast(Ints, _mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
  }
  static BURNISH_INLINE Shorts widen_to_shorts(const uint8_t* bytes) {
    return __builtin_bit_cast(Shorts, _mm256_cvtepu8_epi16(load<Avx2, __m128i>(bytes)));
  }

  static BURNISH_INLINE void store_group(uint8_t* to, const Ints (&parts)[2]) {
    const __m256i shorts = _mm256_packs_epi32(__builtin_bit_cast(__m256i, parts[0]),
                                              __builtin_bit_cast(__m256i, parts[1]));
    const __m128i bytes = _mm_shuffle_epi32(
        _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)),
        0xD8);
    __builtin_memcpy(to, &bytes, sizeof bytes);
  }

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
