// Arm's dot product takes two signed operands, so 128 comes off each byte.

#include <arm_neon.h>

#include "burnish/engine/kernels/floats.h"
#include "burnish/engine/kernels/low_bits.h"

namespace burnish::engine {
namespace {

struct Neon {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Words = uint32x4_t;
  using Shorts = uint16x8_t;
  static constexpr int kLanes = 4;
  static constexpr int kWindowPixels = 4;
  static constexpr int kFloatRows = 6;

  static BURNISH_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static BURNISH_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static BURNISH_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }

  static BURNISH_INLINE float greatest(Floats x) { return vmaxvq_f32(x); }
  static BURNISH_INLINE Ints round(Floats x) { return vcvtnq_s32_f32(x); }
  static BURNISH_INLINE Ints widen(const uint8_t* bytes) {
    const uint8x8_t four = vreinterpret_u8_u32(vdup_n_u32(load<Neon, uint32_t>(bytes)));
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(four))));
  }
  static BURNISH_INLINE Shorts widen_to_shorts(const uint8_t* bytes) {
    return vmovl_u8(vld1_u8(bytes));
  }

  static BURNISH_INLINE void store_group(uint8_t* to, const Ints (&parts)[4]) {
    store_bytes(to, parts[0], parts[1], parts[2], parts[3]);
  }
  static BURNISH_INLINE void store_bytes(uint8_t* to, Ints a, Ints b, Ints c, Ints d) {
    const auto halve = [](Ints low, Ints high) { return vqmovn_high_s32(vqmovn_s32(low), high); };
    vst1q_u8(to, vqmovun_high_s16(vqmovun_s16(halve(a, b)), halve(c, d)));
  }
};

struct LaneTile {
  static constexpr int kRows = 4;
  static constexpr int kVectors = 4;
  static constexpr int kDepth = 16;

  template <int Lane, int R>
  static BURNISH_INLINE void add_lane(Neon::Ints (&sums)[R][kVectors], const int8x16_t (&left)[R],
                                      const int8_t* weights) {
    BURNISH_UNROLL for (int c = 0; c < kVectors; ++c) {
      const int8x16_t right = vld1q_s8(weights + 16 * (Lane * kVectors + c));
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        sums[r][c] = vdotq_laneq_s32(sums[r][c], right, left[r], Lane);
      }
    }
  }

  template <int R>
  static BURNISH_INLINE void add(Neon::Ints (&sums)[R][kVectors], const uint8_t* bytes,
                                 size_t stride, const int8_t* weights) {
    int8x16_t left[R];
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      left[r] = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(bytes + r * stride), vdupq_n_u8(128)));
    }
    add_lane<0>(sums, left, weights);
    add_lane<1>(sums, left, weights);
    add_lane<2>(sums, left, weights);
    add_lane<3>(sums, left, weights);
  }
};

}  // namespace

constinit const FloatKernels kNeonFloats = float_kernels<Neon>();
constinit const Int8Kernel kNeonInt8 = int8_kernel<Neon, LaneTile>(64, 128, nullptr);

}  // namespace burnish::engine
