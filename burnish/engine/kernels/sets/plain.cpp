#include "burnish/engine/kernels/sets/plain.h"

#include "burnish/engine/kernels/floats.h"
#include "burnish/engine/kernels/low_bits.h"

namespace burnish::engine {
namespace {

using FourFloats = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));
using FourWords = uint32_t __attribute__((vector_size(16)));
using FourLanes = Plain<FourFloats, FourInts, FourWords, 2>;

}  // namespace

constinit const FloatKernels kPlainFloats = float_kernels<FourLanes>();
constinit const Int8Kernel kPlainInt8 =
    int8_kernel<FourLanes, DotTile<FourLanes, 1, 4, 4>>(48, 0, pair_product<FourLanes, 1, 4>);

}  // namespace burnish::engine
