#pragma once

#include "burnish/engine/kernels/kernels.h"
#include "burnish/engine/kernels/vectors.h"

// The int8 product in vector registers. A tile `T` is `T::kRows` by `T::kVectors`, and `T::add`
// adds the products of `T::kDepth` bytes of each row to its sums.

namespace burnish::engine {

// One row of a panel, from its sums with their offsets.
template <typename S, int C>
BURNISH_INLINE void finish_row(const Ints<S> (&sums)[C], float step, const float* terms,
                               float* out) {
  constexpr int kPanel = C * S::kLanes;
  BURNISH_UNROLL for (int c = 0; c < C; ++c) {
    const float* own = terms + c * S::kLanes;
    store<S>(out + c * S::kLanes, S::fma(__builtin_convertvector(sums[c], Floats<S>),
                                         load<S>(own + kPanel) * step, load<S>(own + 2 * kPanel)));
  }
}

// Those rows of one whole panel.
template <typename S, typename T>
__attribute__((noinline)) void int8_panel(const Int8Product& product, size_t column, size_t first,
                                          size_t end, float* out, size_t out_stride) {
  constexpr int C = T::kVectors;
  constexpr size_t kPanel = C * S::kLanes;
  const size_t depth = product.depth;
  const size_t stride = product.stride;
  const size_t step_stride = product.step_stride;
  const int8_t* panel = product.weights + column * depth;
  const float* terms = product.terms + 3 * column;
  const uint8_t* rows = product.bytes + first * stride;
  const char* steps = static_cast<const char*>(product.steps) + first * step_stride;
  Lookahead<S> ahead(product.upcoming ? product.upcoming : panel,
                     product.upcoming ? 0 : kPanel * depth, kPanel * T::kDepth,
                     (product.rows + T::kRows - 1) / T::kRows);
  each_tile<S, T::kRows>(first, end, [&]<int R>(size_t) __attribute__((always_inline)) {
    Ints<S> sums[R][C];
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        sums[r][c] = load<S, Ints<S>>(terms + c * S::kLanes);
      }
    }
    const int8_t* weights = panel;
    const uint8_t* bytes = rows;
    do {
      ahead.step();
      T::template add<R>(sums, bytes, stride, weights);
      weights += T::kDepth * kPanel;
    } while ((bytes += T::kDepth) < rows + depth);
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      finish_row<S, C>(sums[r], load<S, float>(steps), terms, out);
      steps += step_stride;
      out += out_stride;
    }
    rows += R * stride;
  });
}

template <typename S, typename T>
void int8_product(const Int8Product& product) {
  constexpr size_t kPanel = T::kVectors * S::kLanes;
  constexpr size_t kLine = 64;
  constexpr size_t kEdgeRows = 8 * T::kRows;
  size_t column = 0;
  for (; column + kPanel <= product.columns; column += kPanel) {
    for (size_t at = 0; at < 3 * kPanel * sizeof(float); at += kLine)
      fetch<S>(reinterpret_cast<uintptr_t>(product.terms + 3 * (column + kPanel)) + at);
    int8_panel<S, T>(product, column, 0, product.rows, product.out + column, product.out_stride);
  }
  for (size_t first = 0; column < product.columns && first < product.rows; first += kEdgeRows) {
    const size_t end = first + kEdgeRows < product.rows ? first + kEdgeRows : product.rows;
    float edge[kEdgeRows][kPanel];
    int8_panel<S, T>(product, column, first, end, edge[0], kPanel);
    for (size_t row = first; row < end; ++row) {
      __builtin_memcpy(product.out + row * product.out_stride + column, edge[row - first],
                       (product.columns - column) * sizeof(float));
    }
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

// For `S::dot_pairs`, which adds the products of each lane's two halves to that lane.
template <typename S, int R, int C>
BURNISH_INLINE void pair_tile(const int16_t* taps, const int16_t* weights, size_t groups,
                              size_t group_stride, Lookahead<S>& ahead, int32_t* out,
                              size_t out_stride) {
  Ints<S> sums[R][C] = {};
  for (; groups > 0; --groups, taps += group_stride) {
    BURNISH_UNROLL for (size_t k = 0; k < kGroup; k += 2, weights += 2 * C * S::kLanes) {
      if (k % (64 / S::kLanes) == 0) ahead.step();
      Ints<S> right[C];
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        right[c] = load<S, Ints<S>>(weights + 2 * c * S::kLanes);
      }
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        const Ints<S> left = Ints<S>{} + load<S, int32_t>(taps + r * kGroup + k);
        BURNISH_UNROLL for (int c = 0; c < C; ++c) {
          sums[r][c] = S::dot_pairs(sums[r][c], left, right[c]);
        }
      }
    }
  }
  BURNISH_UNROLL for (int r = 0; r < R; ++r) {
    BURNISH_UNROLL for (int c = 0; c < C; ++c) {
      __builtin_memcpy(out + r * out_stride + c * S::kLanes, &sums[r][c], sizeof sums[r][c]);
    }
  }
}

// The rows are few, so they are cut into tiles of about one height.
template <typename S, int Rows, int C>
void pair_product(const PairProduct& given) {
  constexpr size_t kPanel = C * S::kLanes;
  const PairProduct product = given;
  const size_t tiles = (product.rows + Rows - 1) / Rows;
  const size_t height = product.rows / tiles;
  const size_t taller = product.rows % tiles;
  const size_t out_stride = product.tap_count * kPanel;
  const size_t depth = product.groups * kGroup;
  for (size_t tap = 0; tap < product.tap_count; ++tap) {
    const int16_t* panel = product.weights + tap * kPanel * depth;
    Lookahead<S> ahead(panel, 2 * kPanel * depth, 128 * C, tiles);
    for (size_t tile = 0, row = 0; tile < tiles; ++tile) {
      const size_t end = row + height + (tile < taller ? 1 : 0);
      with_height<S, Rows>(end - row, [&]<int R>() __attribute__((always_inline)) {
        pair_tile<S, R, C>(product.taps + tap * product.tap_stride + row * kGroup, panel,
                           product.groups, product.rows * kGroup, ahead,
                           product.sums + row * out_stride + tap * kPanel, out_stride);
      });
      row = end;
    }
  }
}

}  // namespace burnish::engine
