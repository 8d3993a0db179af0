#pragma once

#include "burnish/engine/kernels/int8.h"

// The int8 product for weights that are packed in fewer bits, and for so few rows that reading the
// weights takes all the time.

namespace burnish::engine {

inline constexpr size_t kStreamedRows = 8;
// In bytes. It covers the memory's latency, and wastes little at the end of a thread's stretch.
inline constexpr size_t kStreamAhead = 3072;

// Unpacks one unit.
template <typename S, int Bits>
BURNISH_INLINE void unpack_unit(const int8_t* packed, int8_t* unit) {
  using Words = typename S::Words;
  typedef uint8_t Bytes __attribute__((vector_size(sizeof(Words))));  // NOLINT(modernize-use-using)
  const auto in_each_byte = [](int bits) { return 0x01010101U * ((1U << bits) - 1); };
  BURNISH_UNROLL for (int line = 0; line < 8; ++line) {
    const int start = line * Bits % 8;
    const int low = 8 - start < Bits ? 8 - start : Bits;
    BURNISH_UNROLL for (size_t at = 0; at < kUnitLine; at += sizeof(Words)) {
      const int8_t* from = packed + line * Bits / 8 * kUnitLine + at;
      Words levels = load<S, Words>(from) >> start & in_each_byte(low);
      if (low < Bits)
        levels |=
            load<S, Words>(from + kUnitLine) << low & (in_each_byte(Bits) - in_each_byte(low));
      const Bytes weights = __builtin_bit_cast(Bytes, levels) - uint8_t{1 << (Bits - 1)};
      __builtin_memcpy(unit + line * kUnitLine + at, &weights, sizeof weights);
    }
  }
}

template <typename S, typename T, int Bits, int R>
__attribute__((noinline)) void stream_panel(const Int8Product& product, size_t column, size_t row,
                                            float* out, size_t out_stride) {
  constexpr int C = T::kVectors;
  constexpr size_t kPanel = C * S::kLanes;
  constexpr size_t kUnitDepth = kUnit / kPanel;
  const size_t stride = product.stride;
  const int8_t* packed = product.weights + column * product.depth * Bits / 8;
  const float* terms = product.terms + 3 * column;
  const uint8_t* bytes = product.bytes + row * stride;
  Ints<S> sums[R][C];
  BURNISH_UNROLL for (int r = 0; r < R; ++r) {
    BURNISH_UNROLL for (int c = 0; c < C; ++c) sums[r][c] = load<S, Ints<S>>(terms + c * S::kLanes);
  }
  for (const uint8_t* end = bytes + product.depth; bytes < end; packed += Bits * kUnitLine) {
    BURNISH_UNROLL for (int line = 0; line < Bits; ++line) {
      fetch<S>(reinterpret_cast<uintptr_t>(packed) + kStreamAhead + line * kUnitLine);
    }
    alignas(kUnitLine) int8_t unit[kUnit];
    if constexpr (Bits < 8) unpack_unit<S, Bits>(packed, unit);
    BURNISH_UNROLL for (size_t k = 0; k < kUnitDepth; k += T::kDepth, bytes += T::kDepth) {
      T::template add<R>(sums, bytes, stride, (Bits < 8 ? unit : packed) + k * kPanel);
    }
  }
  const char* steps = static_cast<const char*>(product.steps) + row * product.step_stride;
  BURNISH_UNROLL for (int r = 0; r < R; ++r) {
    finish_row<S, C>(sums[r], load<S, float>(steps + r * product.step_stride), terms,
                     out + r * out_stride);
  }
}

template <typename S, typename T, int Bits>
void stream_product(const Int8Product& product) {
  constexpr size_t kPanel = T::kVectors * S::kLanes;
  for (size_t column = 0; column < product.columns; column += kPanel) {
    for (size_t at = 0; at < 3 * kPanel * sizeof(float); at += kUnitLine)
      fetch<S>(reinterpret_cast<uintptr_t>(product.terms + 3 * (column + kPanel)) + at);
    const size_t width = product.columns - column;
    each_tile<S, T::kRows>(0, product.rows, [&]<int R>(size_t row) {
      float* out = product.out + row * product.out_stride + column;
      if (width >= kPanel)
        return stream_panel<S, T, Bits, R>(product, column, row, out, product.out_stride);
      float edge[R][kPanel];
      stream_panel<S, T, Bits, R>(product, column, row, edge[0], kPanel);
      for (int r = 0; r < R; ++r)
        __builtin_memcpy(out + r * product.out_stride, edge[r], width * sizeof(float));
    });
  }
}

// Each panel is unpacked once, for all the rows.
template <typename S, size_t Panel, int Bits>
__attribute__((noinline)) void unpacked_product(const Int8Product& product,
                                                void (*multiply)(const Int8Product&)) {
  alignas(kUnitLine) int8_t panel[Panel * kMostLowBitDepth];
  Int8Product part = product;
  part.weights = panel;
  part.upcoming = product.weights;
  for (size_t column = 0; column < product.columns; column += Panel) {
    for (size_t at = 0; at < Panel * product.depth; at += kUnit, part.upcoming += Bits * kUnitLine)
      unpack_unit<S, Bits>(part.upcoming, panel + at);
    part.terms = product.terms + 3 * column;
    part.columns = product.columns - column < Panel ? product.columns - column : Panel;
    part.out = product.out + column;
    multiply(part);
  }
}

// `T` is the tile for few rows, and `Multiply` the product of whole bytes. If `Streams` is false,
// that tile is not exact for all weights of 8 bits.
template <typename S, typename T, void (*Multiply)(const Int8Product&), bool Streams = true>
void any_bits_product(const Int8Product& product) {
  constexpr size_t kPanel = T::kVectors * S::kLanes;
  const bool has_few_rows = product.rows <= kStreamedRows;
  const auto with = [&]<int Bits>() {
    if (has_few_rows) return stream_product<S, T, Bits>(product);
    unpacked_product<S, kPanel, Bits>(product, Multiply);
  };
  switch (product.bits) {
    case 3:
      return with.template operator()<3>();
    case 4:
      return with.template operator()<4>();
    case 5:
      return with.template operator()<5>();
    case 6:
      return with.template operator()<6>();
    default:
      if (product.rows > T::kRows || product.depth % kDepthUnit != 0 ||
          (!Streams && product.span < 2))
        return Multiply(product);
      return stream_product<S, T, 8>(product);
  }
}

template <typename S, typename T, typename Few = T>
constexpr Int8Kernel int8_kernel(size_t block_rows, int shift,
                                 void (*pairs)(const PairProduct&)) noexcept {
  return {T::kVectors * S::kLanes,
          16,
          T::kRows,
          block_rows,
          shift,
          0,
          any_bits_product<S, Few, int8_product<S, T>>,
          pairs};
}

// These have the shapes of the VNNI kernels, so that tests can run them on any `S`.
template <typename S>
using FewRowsTile = DotTile<S, 4, 2, 16>;

template <typename S>
constexpr Int8Kernel avx_vnni_kernel() noexcept {
  return int8_kernel<S, DotTile<S, 6, 2, 16>, FewRowsTile<S>>(96, 0, pair_product<S, 6, 2>);
}

template <typename S>
constexpr Int8Kernel avx512_vnni_kernel() noexcept {
  return int8_kernel<S, DotTile<S, 8, 2, 8>, FewRowsTile<S>>(96, 0, pair_product<S, 8, 2>);
}

}  // namespace burnish::engine
