#include "burnish/engine/kernels/low_bits.h"
#include "burnish/engine/kernels/sets/avx2.h"

namespace burnish::engine {
namespace {

struct AvxVnni : Avx2<struct AvxVnniFile> {
  // GCC 12 would copy the sums around the intrinsic. Without the prefix, this is AVX-512's.
  static BURNISH_INLINE Ints dot(Ints sums, Ints bytes, Ints weights) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(bytes), "x"(weights));
    return sums;
  }
  static BURNISH_INLINE Ints dot_pairs(Ints sums, Ints left, Ints right) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
    return sums;
  }
};

}  // namespace

constinit const Int8Kernel kAvxVnniInt8 = avx_vnni_kernel<AvxVnni>();

}  // namespace burnish::engine
