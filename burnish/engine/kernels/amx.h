#pragma once

#include "burnish/engine/kernels/low_bits.h"

// The int8 product in AMX's tiles, two by two: 0 to 3 hold sums, 4 and 5 rows of bytes, and 6 and 7
// weights. `X` has the instructions, and `S` is a set of 16 lanes.

namespace burnish::engine {

struct alignas(64) TileShapes {
  uint8_t palette;
  uint8_t reserved[15];
  uint16_t bytes[16];
  uint8_t rows[16];
};

template <typename S, typename X>
void amx_product(const Int8Product& product) {
  constexpr size_t kPanel = 32;
  constexpr size_t kSide = 16;
  constexpr size_t kLine = 64;
  const size_t depth = product.depth;
  const size_t stride = product.stride;
  const size_t height = product.rows < kSide ? product.rows : kSide;
  TileShapes shapes{1, {}, {}, {}};
  for (int tile = 0; tile < 8; ++tile) {
    shapes.bytes[tile] = kLine;
    shapes.rows[tile] = static_cast<uint8_t>(tile < 6 ? height : kSide);
  }
  X::configure(shapes);

  // Each step down the depth uses 32 lines of weights, and fetches its share of the next panel's.
  const size_t passes = (product.rows + 2 * kSide - 1) / (2 * kSide);
  const size_t lines = (32 + passes - 1) / passes;
  alignas(64) int32_t sums[2 * kSide][kPanel];
  for (size_t column = 0; column < product.columns; column += kPanel) {
    const int8_t* panel = product.weights + column * depth;
    const float* terms = product.terms + 3 * column;
    const size_t width = product.columns - column;
    auto ahead =
        reinterpret_cast<uintptr_t>(product.upcoming ? product.upcoming : panel + kPanel * depth);
    for (size_t row = 0; row < product.rows; row += 2 * kSide) {
      // A tile that would pass the last row starts earlier instead.
      const size_t last = product.rows - height;
      const size_t starts[2] = {row < last ? row : last, row + kSide < last ? row + kSide : last};
      const bool both = row + kSide < product.rows;
      X::template load<0>(terms, 0);
      X::template load<1>(terms + kSide, 0);
      X::template load<2>(terms, 0);
      X::template load<3>(terms + kSide, 0);
      for (size_t k = 0; k < depth; k += kLine) {
        for (size_t line = 0; line < lines; ++line, ahead += kLine) fetch<S>(ahead);
        X::template load<4>(product.bytes + starts[0] * stride + k, stride);
        X::template load<6>(panel + k * kPanel, 2 * kLine);
        X::template dot<0, 4, 6>();
        X::template load<7>(panel + k * kPanel + kLine, 2 * kLine);
        X::template dot<1, 4, 7>();
        if (!both) continue;
        X::template load<5>(product.bytes + starts[1] * stride + k, stride);
        X::template dot<2, 5, 6>();
        X::template dot<3, 5, 7>();
      }
      X::template store<0>(sums[0], sizeof sums[0]);
      X::template store<1>(sums[0] + kSide, sizeof sums[0]);
      if (both) {
        X::template store<2>(sums[kSide], sizeof sums[0]);
        X::template store<3>(sums[kSide] + kSide, sizeof sums[0]);
      }
      for (size_t at = row; at < row + 2 * kSide && at < product.rows; ++at) {
        const size_t half = (at - row) / kSide;
        const int32_t* own = sums[half * kSide + at - starts[half]];
        const Ints<S> pair[2] = {load<S, Ints<S>>(own), load<S, Ints<S>>(own + kSide)};
        float edge[kPanel];
        float* out = product.out + at * product.out_stride + column;
        const char* step = static_cast<const char*>(product.steps) + at * product.step_stride;
        finish_row<S, 2>(pair, load<S, float>(step), terms, width < kPanel ? edge : out);
        if (width < kPanel) __builtin_memcpy(out, edge, width * sizeof(float));
      }
    }
  }
  X::release();
}

template <typename S, typename X>
constexpr Int8Kernel amx_kernel() noexcept {
  return {32, 64, 32, 256, 0, 0, any_bits_product<S, FewRowsTile<S>, amx_product<S, X>>, nullptr};
}

}  // namespace burnish::engine
