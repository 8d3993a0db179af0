#include "tests/cpp/engine/stand_ins.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "burnish/engine/kernels/amx.h"
#include "burnish/engine/kernels/floats.h"
#include "burnish/engine/kernels/sets/plain.h"

namespace burnish::engine {
namespace {

using EightFloats = float __attribute__((vector_size(32)));
using EightInts = int32_t __attribute__((vector_size(32)));
using SixteenFloats = float __attribute__((vector_size(64)));
using SixteenInts = int32_t __attribute__((vector_size(64)));
using EightWords = uint32_t __attribute__((vector_size(32)));
using SixteenWords = uint32_t __attribute__((vector_size(64)));
using EightLanes = Plain<EightFloats, EightInts, EightWords, 4>;
using SixteenLanes = Plain<SixteenFloats, SixteenInts, SixteenWords, 8>;

// As Intel's manual describes them. What would fault there aborts.
struct PlainTiles {
  static inline thread_local TileShapes shapes;
  static inline thread_local uint8_t tiles[8][16][64];

  static void configure(const TileShapes& given) {
    shapes = given;
    for (int tile = 0; tile < 16; ++tile) {
      const bool fits =
          tile < 8 ? shapes.rows[tile] >= 1 && shapes.rows[tile] <= 16 && shapes.bytes[tile] == 64
                   : shapes.rows[tile] == 0 && shapes.bytes[tile] == 0;
      if (shapes.palette != 1 || !fits) std::abort();
    }
  }
  static void release() { shapes = {}; }

  template <int Tile>
  static void load(const void* from, size_t stride) {
    for (size_t row = 0; row < shapes.rows[Tile]; ++row)
      std::memcpy(tiles[Tile][row], static_cast<const char*>(from) + row * stride, 64);
  }
  template <int Tile>
  static void store(void* to, size_t stride) {
    for (size_t row = 0; row < shapes.rows[Tile]; ++row)
      std::memcpy(static_cast<char*>(to) + row * stride, tiles[Tile][row], 64);
  }
  template <int Sums, int Bytes, int Weights>
  static void dot() {
    if (shapes.rows[Sums] != shapes.rows[Bytes] || shapes.rows[Weights] != 16) std::abort();
    for (size_t row = 0; row < shapes.rows[Sums]; ++row) {
      int32_t sums[16];
      std::memcpy(sums, tiles[Sums][row], sizeof sums);
      for (size_t k = 0; k < 64; ++k) {
        for (size_t n = 0; n < 16; ++n)
          sums[n] +=
              tiles[Bytes][row][k] * static_cast<int8_t>(tiles[Weights][k / 4][4 * n + k % 4]);
      }
      std::memcpy(tiles[Sums][row], sums, sizeof sums);
    }
  }
};

constexpr FloatKernels kSixteenFloats = float_kernels<SixteenLanes>();
constexpr Int8Kernel kEightVnni = avx_vnni_kernel<EightLanes>();
constexpr Int8Kernel kSixteenVnni = avx512_vnni_kernel<SixteenLanes>();
constexpr Int8Kernel kPlainAmx = amx_kernel<SixteenLanes, PlainTiles>();

}  // namespace

std::vector<KernelSet> testable_sets() {
  std::vector<KernelSet> sets;
  std::ranges::copy_if(kernel_sets(), std::back_inserter(sets),
                       [](const KernelSet& set) { return set.runs_here(); });
  sets.push_back({"avx-vnni in plain C++", &kPlainFloats, &kEightVnni});
  sets.push_back({"avx512-vnni in plain C++", &kSixteenFloats, &kSixteenVnni});
  sets.push_back({"amx in plain C++", &kSixteenFloats, &kPlainAmx});
  return sets;
}

}  // namespace burnish::engine
