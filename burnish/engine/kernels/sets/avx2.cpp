// AVX2 multiplies bytes into 16-bit sums of pairs, and a second multiplication widens those. Where
// the weights are small enough, several such sums are added first, and widened once.
//
// The arithmetic is in assembly because compilers would reorder the sums, and run out of registers.

#include "burnish/engine/kernels/sets/avx2.h"

#include "burnish/engine/kernels/floats.h"
#include "burnish/engine/kernels/low_bits.h"

namespace burnish::engine {
namespace {

struct Set : Avx2<struct Avx2File> {
  static BURNISH_INLINE Ints dot_pairs(Ints sums, Ints left, Ints right) {
    Ints products;
    asm volatile("vpmaddwd %2, %1, %0" : "=x"(products) : "x"(left), "x"(right));
    asm volatile("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
  }
};
using Vector = Set::Ints;

BURNISH_INLINE Vector pair_sums(Vector bytes, Vector weights) {
  Vector sums;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(sums) : "x"(bytes), "x"(weights));
  return sums;
}

BURNISH_INLINE Vector add_narrow(Vector sums, Vector more) {
  asm volatile("vpaddw %1, %0, %0" : "+x"(sums) : "x"(more));
  return sums;
}

BURNISH_INLINE Vector add_widened(Vector sums, Vector narrow) {
  static constexpr Vector kOnes = Vector{} + 0x10001;
  asm volatile("vpmaddwd %1, %0, %0" : "+x"(narrow) : "m"(kOnes));
  asm volatile("vpaddd %1, %0, %0" : "+x"(sums) : "x"(narrow));
  return sums;
}

// `Span` weights share a 16-bit sum.
template <int Span, int Rows>
struct NarrowTile {
  static constexpr int kRows = Rows;
  static constexpr int kVectors = 2;
  static constexpr int kDepth = 16;

  template <int R>
  static BURNISH_INLINE void add(Vector (&sums)[R][2], const uint8_t* bytes, size_t stride,
                                 const int8_t* weights) {
    Vector narrow[R][2];
    BURNISH_UNROLL for (int k = 0; k < kDepth; k += 4) {
      const Vector right[2] = {load<Set, Vector>(weights + 16 * k),
                               load<Set, Vector>(weights + 16 * k + 32)};
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        const Vector left = four_bytes_everywhere<Set>(bytes + r * stride + k);
        BURNISH_UNROLL for (int c = 0; c < 2; ++c) {
          if constexpr (Span == 1) {
            sums[r][c] = add_widened(sums[r][c], pair_sums(left & 0x00FF00FF, right[c]));
            sums[r][c] = add_widened(sums[r][c], pair_sums(left & ~0x00FF00FF, right[c]));
          } else {
            if (k % (2 * Span) == 0) {
              narrow[r][c] = pair_sums(left, right[c]);
            } else {
              narrow[r][c] = add_narrow(narrow[r][c], pair_sums(left, right[c]));
            }
            if ((k + 4) % (2 * Span) == 0) sums[r][c] = add_widened(sums[r][c], narrow[r][c]);
          }
        }
      }
    }
  }
};

void multiply_narrow(const Int8Product& product) {
  if (product.span >= 8) return int8_product<Set, NarrowTile<8, 3>>(product);
  if (product.span >= 4) return int8_product<Set, NarrowTile<4, 3>>(product);
  if (product.span >= 2) return int8_product<Set, NarrowTile<2, 6>>(product);
  int8_product<Set, NarrowTile<1, 2>>(product);
}

}  // namespace

constinit const FloatKernels kAvx2Floats = float_kernels<Set>();
constinit const Int8Kernel kAvx2Int8 = {
    16,
    16,
    6,
    60,
    0,
    8,
    any_bits_product<Set, NarrowTile<2, 4>, multiply_narrow, false>,
    pair_product<Set, 6, 2>};

}  // namespace burnish::engine
