#pragma once

#include <cstddef>
#include <cstdint>

// The kernels are templates over an instruction set `S`, which has the vector types `Floats`,
// `Ints` and unsigned `Words`, their `kLanes`, and `fma`, `max`, `min` and `store_bytes`. A file
// that is compiled for one set must define no function that another file could share, or the linker
// might give it to a processor that cannot run it. So all here is a template, and none uses the
// standard library.

#define BURNISH_INLINE inline __attribute__((always_inline))
#define BURNISH_UNROLL _Pragma("GCC unroll 32")

namespace burnish::engine {

template <typename S>
using Floats = typename S::Floats;
template <typename S>
using Ints = typename S::Ints;

// Adding it rounds a small float to a whole number, which is then in the low bits.
inline constexpr float kRounder = 12582912;
inline constexpr int32_t kRounderBits = 0x4B400000;
inline constexpr float kLog2E = 1.44269504F;

template <typename S, typename Vector = Floats<S>>
BURNISH_INLINE Vector load(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename S>
BURNISH_INLINE void store(float* to, Floats<S> vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// The other lanes are zero.
template <typename S>
__attribute__((noinline)) Floats<S> load_first(const float* from, size_t count) {
  Floats<S> vector{};
  __builtin_memcpy(&vector, from, count * sizeof(float));
  return vector;
}

template <typename S>
__attribute__((noinline)) void store_first(float* to, Floats<S> vector, size_t count) {
  __builtin_memcpy(to, &vector, count * sizeof(float));
}

// Those of its lanes that are before `end`, if it stands at `at`.
template <typename S>
BURNISH_INLINE void store_within(float* row, size_t at, size_t end, Floats<S> vector) {
  if (__builtin_expect(at + S::kLanes <= end, 1)) {
    store<S>(row + at, vector);
  } else if (at < end) {
    store_first<S>(row + at, vector, end - at);
  }
}

template <typename S>
BURNISH_INLINE Floats<S> all(float value) {
  return value - Floats<S>{};
}

template <typename S>
BURNISH_INLINE Ints<S> bits_of(Floats<S> vector) {
  return __builtin_bit_cast(Ints<S>, vector);
}

template <typename S>
BURNISH_INLINE Floats<S> from_bits(Ints<S> vector) {
  return __builtin_bit_cast(Floats<S>, vector);
}

template <typename S>
BURNISH_INLINE Floats<S> magnitude(Floats<S> vector) {
  return from_bits<S>(bits_of<S>(vector) & INT32_MAX);
}

// Into the second cache. The address need not be valid.
template <typename S>
BURNISH_INLINE void fetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-*)
}

// While the tiles go down one panel, they fetch the next between them.
template <typename S>
struct Lookahead {
  static constexpr size_t kLine = 64;
  uintptr_t next;
  size_t advance;

  // Each tile takes steps of so many bytes, which are at most four lines.
  Lookahead(const void* panel, size_t panel_bytes, size_t step_bytes, size_t tiles)
      : next(reinterpret_cast<uintptr_t>(panel) + panel_bytes),
        advance((step_bytes + tiles - 1) / tiles) {}

  BURNISH_INLINE void step() {
    fetch<S>(next);
    if (__builtin_expect(advance > kLine, 0)) {
      BURNISH_UNROLL for (size_t line = 1; line < 4; ++line) fetch<S>(next + line * kLine);
    }
    next += advance;
  }
};

// c0 + c1 * x + ...
template <typename S, typename... Rest>
BURNISH_INLINE Floats<S> polynomial(Floats<S> x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all<S>(first);
  } else {
    return S::fma(polynomial<S>(x, rest...), x, all<S>(first));
  }
}

// 2^x from -126 to 128, within 2e-7 of itself. NaN stays.
template <typename S>
BURNISH_INLINE Floats<S> power_of_two(Floats<S> x) {
  const Floats<S> biased = x + (kRounder + 127);
  const Floats<S> fraction = x - (biased - (kRounder + 127));
  return from_bits<S>(bits_of<S>(biased) << 23) * polynomial<S>(fraction, 1.0F, 0.693146978F,
                                                                0.24022242F, 0.0555073375F,
                                                                0.00967151668F, 0.00132647388F);
}

// out[i] = function(get), where get(row) loads a row's vector at i.
template <typename S, typename Function>
BURNISH_INLINE void each_vector(float* out, size_t count, const Function& function) {
  size_t i = 0;
  for (; i + S::kLanes <= count; i += S::kLanes)
    store<S>(out + i, function([i](const float* row) { return load<S>(row + i); }));
  if (i == count) return;
  const auto get = [&](const float* row) { return load_first<S>(row + i, count - i); };
  store_first<S>(out + i, function(get), count - i);
}

// Calls `tile.template operator()<R>(row)` for blocks of `Most` rows, and one of fewer.
template <typename S, int Most, typename Tile>
BURNISH_INLINE void each_tile(size_t row, size_t rows, const Tile& tile) {
  for (; row + Most <= rows; row += Most) tile.template operator()<Most>(row);
  if constexpr (Most > 1) each_tile<S, (Most > 4 ? 4 : Most - 1)>(row, rows, tile);
}

// Calls `tile.template operator()<R>()`, where R is that height, from 1 to `Most`.
template <typename S, int Most, typename Tile>
BURNISH_INLINE void with_height(size_t height, const Tile& tile) {
  if (Most == 1 || height == Most) return tile.template operator()<Most>();
  if constexpr (Most > 1) with_height<S, Most - 1>(height, tile);
}

}  // namespace burnish::engine
