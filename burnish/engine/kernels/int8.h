#pragma once

#include "burnish/engine/kernels/kernels.h"
#include "burnish/engine/kernels/vectors.h"

// The int8 product in vector registers. A tile `T` is `T::kRows` by `T::kVectors`, and `T::add`
// adds the products of `T::kDepth` bytes of each row to its sums.

namespace burnish::engine {

// One row of a panel, from its sums with their offsets.
template <typename S, int C>
BURNISH_INLINE void finish_row(const Ints<S> (&sums)[C], const uint8_t* step_at, const float* terms,
                               float* out) {
  constexpr int kPanel = C * S::kLanes;
  float step = 0;
  __builtin_memcpy(&step, step_at, sizeof step);
  BURNISH_UNROLL for (int c = 0; c < C; ++c) {
    const float* own = terms + c * S::kLanes;
    store<S>(out + c * S::kLanes, S::fma(__builtin_convertvector(sums[c], Floats<S>),
                                         load<S>(own + kPanel) * step, load<S>(own + 2 * kPanel)));
  }
}

template <typename S, typename T>
void int8_product(const Int8Product& given) {
  constexpr int C = T::kVectors;
  constexpr size_t kPanel = C * S::kLanes;
  constexpr size_t kLine = 64;
  const Int8Product product = given;
  const size_t depth = product.depth;
  const size_t stride = depth + kDepthUnit;
  const size_t tiles = (product.rows + T::kRows - 1) / T::kRows;
  for (size_t column = 0; column < product.columns; column += kPanel) {
    const int8_t* panel = product.weights + column * depth;
    const float* terms = product.terms + 3 * column;
    const size_t width = product.columns - column;
    Lookahead<S> ahead(panel, kPanel * depth, kPanel * T::kDepth, tiles);
    for (size_t at = 0; at < 3 * kPanel * sizeof(float); at += kLine)
      fetch<S>(reinterpret_cast<uintptr_t>(terms + 3 * kPanel) + at);

    each_tile<S, T::kRows>(0, product.rows, [&]<int R>(size_t row) __attribute__((always_inline)) {
      Ints<S> sums[R][C];
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        BURNISH_UNROLL for (int c = 0; c < C; ++c) {
          sums[r][c] = load<S, Ints<S>>(terms + c * S::kLanes);
        }
      }
      const uint8_t* bytes = product.bytes + row * stride;
      const int8_t* weights = panel;
      for (const uint8_t* end = bytes + depth; bytes < end;
           bytes += T::kDepth, weights += T::kDepth * kPanel) {
        ahead.step();
        T::template add<R>(sums, bytes, stride, weights);
      }
      float edge[R][kPanel];
      float* out = product.out + row * product.out_stride + column;
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        finish_row<S, C>(sums[r], bytes + r * stride, terms,
                         width < kPanel ? edge[r] : out + r * product.out_stride);
      }
      for (int r = 0; width < kPanel && r < R; ++r)
        __builtin_memcpy(out + r * product.out_stride, edge[r], width * sizeof(float));
    });
  }
}

template <typename S>
BURNISH_INLINE Ints<S> four_bytes_everywhere(const uint8_t* bytes) {
  return Ints<S>{} + load<S, int32_t>(bytes);
}

// For `S::dot`, which adds the products of each lane's four bytes to that lane.
template <typename S, int Rows, int Vectors, int Depth>
struct DotTile {
  static constexpr int kRows = Rows;
  static constexpr int kVectors = Vectors;
  static constexpr int kDepth = Depth;

  template <int R>
  static BURNISH_INLINE void add(Ints<S> (&sums)[R][Vectors], const uint8_t* bytes, size_t stride,
                                 const int8_t* weights) {
    BURNISH_UNROLL for (int k = 0; k < Depth; k += 4) {
      Ints<S> right[Vectors];
      BURNISH_UNROLL for (int c = 0; c < Vectors; ++c) {
        right[c] = load<S, Ints<S>>(weights + (k * Vectors + 4 * c) * S::kLanes);
      }
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        const Ints<S> left = four_bytes_everywhere<S>(bytes + r * stride + k);
        BURNISH_UNROLL for (int c = 0; c < Vectors; ++c) {
          sums[r][c] = S::dot(sums[r][c], left, right[c]);
        }
      }
    }
  }
};

template <typename S, typename T>
constexpr Int8Kernel int8_kernel(size_t block_rows, int shift = 0) noexcept {
  return {T::kVectors * S::kLanes, T::kRows, block_rows, shift, 0, int8_product<S, T>};
}

// These have the shapes of the VNNI kernels, so that tests can run them on any `S`.
template <typename S>
constexpr Int8Kernel avx_vnni_kernel() noexcept {
  return int8_kernel<S, DotTile<S, 6, 2, 16>>(96);
}

template <typename S>
constexpr Int8Kernel avx512_vnni_kernel() noexcept {
  return int8_kernel<S, DotTile<S, 8, 3, 4>>(96);
}

}  // namespace burnish::engine
