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
  using Bytes = uint8_t __attribute__((vector_size(16)));
  static constexpr int kLanes = 16;
  static constexpr int kFloatRows = 8;

  static BURNISH_INLINE Floats fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  static BURNISH_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
  static BURNISH_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }

  static BURNISH_INLINE void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const Ints parts[] = {a, b, c, d};
    BURNISH_UNROLL for (int i = 0; i < 4; ++i) {
      const Ints positive = parts[i] > 0 ? parts[i] : Ints{};
      const Bytes bytes = __builtin_convertvector(positive < 255 ? positive : Ints{} + 255, Bytes);
      __builtin_memcpy(to + i * kLanes, &bytes, sizeof bytes);
    }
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
