// AVX-512 with VNNI, and AMX. Both are in assembly: GCC 12 would copy the sums around VNNI's
// intrinsic, and does not know that AMX's read and write memory.

#include <immintrin.h>

#include "burnish/engine/kernels/amx.h"
#include "burnish/engine/kernels/floats.h"

namespace burnish::engine {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Words = uint32_t __attribute__((vector_size(64)));
  using Shorts = uint16_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 16;
  static constexpr int kWindowPixels = 7;
  static constexpr int kFloatRows = 8;

  static BURNISH_INLINE Floats fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  static BURNISH_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
  static BURNISH_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }

  static BURNISH_INLINE float greatest(Floats x) {
    x = max(x, __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7));
    __m128 four = _mm_max_ps(__builtin_shufflevector(x, x, 0, 1, 2, 3),
                             __builtin_shufflevector(x, x, 4, 5, 6, 7));
    four = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_max_ss(four, _mm_movehdup_ps(four))[0];
  }
  static BURNISH_INLINE Ints round(Floats x) {
    return __builtin_bit_cast(Ints, _mm512_maskz_cvtps_epi32(0xFFFF, x));
  }
  static BURNISH_INLINE Ints widen(const uint8_t* bytes) {
    return __builtin_bit_cast(Ints,
                              _mm512_maskz_cvtepu8_epi32(0xFFFF, load<Avx512, __m128i>(bytes)));
  }
  static BURNISH_INLINE Shorts widen_to_shorts(const uint8_t* bytes) {
    return __builtin_bit_cast(Shorts, _mm256_cvtepu8_epi16(load<Avx512, __m128i>(bytes)));
  }

  static BURNISH_INLINE void store_group(uint8_t* to, const Ints (&parts)[1]) {
    const Ints positive = parts[0] > 0 ? parts[0] : Ints{};
    const __m128i bytes =
        _mm512_maskz_cvtusepi32_epi8(0xFFFF, __builtin_bit_cast(__m512i, positive));
    __builtin_memcpy(to, &bytes, sizeof bytes);
  }

  static BURNISH_INLINE void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const Ints parts[] = {a, b, c, d};
    BURNISH_UNROLL for (int i = 0; i < 4; ++i) store_group(to + i * kLanes, {parts[i]});
  }

  static BURNISH_INLINE Ints dot_pairs(Ints sums, Ints left, Ints right) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }
  static BURNISH_INLINE Ints dot(Ints sums, Ints bytes, Ints weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(bytes), "v"(weights));
    return sums;
  }
};

struct AmxTiles {
  static void configure(const TileShapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
  static void release() { asm volatile("tilerelease"); }

  template <int Tile>
  static BURNISH_INLINE void load(const void* from, size_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Tile>
  static BURNISH_INLINE void store(void* to, size_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Sums, int Bytes, int Weights>
  static BURNISH_INLINE void dot() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Bytes), "i"(Weights));
  }
};

}  // namespace

constinit const FloatKernels kAvx512Floats = float_kernels<Avx512>();
constinit const Int8Kernel kAvx512VnniInt8 = avx512_vnni_kernel<Avx512>();
constinit const Int8Kernel kAmxInt8 = amx_kernel<Avx512, AmxTiles>();

}  // namespace burnish::engine
