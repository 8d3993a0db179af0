#pragma once

#include "burnish/engine/kernels/pixels.h"

// Winograd's transforms. `S` also has `greatest`, of a vector's lanes, and a vector of 16-bit
// `Shorts` with `widen_to_shorts`.

namespace burnish::engine {

// Along one axis and in place. `Side + 2` pixels become as many taps, and their sums `Side` pixels.
template <typename S, int Side, bool Exact>
struct Transform {
  static constexpr int kTaps = Side + 2;
  static constexpr float a = kNearPoint;
  static constexpr float b = kFarPoint;

  template <typename V>
  static BURNISH_INLINE void to_taps(V (&d)[kTaps]) {
    if constexpr (Side == 2) {
      const V t[] = {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
      BURNISH_UNROLL for (int i = 0; i < kTaps; ++i) d[i] = t[i];
    } else if constexpr (Exact) {
      const V even = d[4] - (d[2] << 2);
      const V odd = d[3] - (d[1] << 2);
      const V far_even = d[4] - d[2];
      const V far_odd = (d[3] - d[1]) << 1;
      const V t[] = {((d[0] - d[2]) << 2) + far_even,
                     even + odd,
                     even - odd,
                     far_even + far_odd,
                     far_even - far_odd,
                     d[5] - d[3] - (far_odd + far_odd)};
      BURNISH_UNROLL for (int i = 0; i < kTaps; ++i) d[i] = t[i];
    } else {
      const V even = plus(d[4], -b * b, d[2]);
      const V odd = plus(d[3], -b * b, d[1]);
      const V far_even = plus(d[4], -a * a, d[2]);
      const V far_odd = plus(d[3], -a * a, d[1]);
      const V t[] = {plus(even, -a * a, plus(d[2], -b * b, d[0])),
                     plus(even, a, odd),
                     plus(even, -a, odd),
                     plus(far_even, b, far_odd),
                     plus(far_even, -b, far_odd),
                     plus(plus(d[5], -b * b, d[3]), -a * a, odd)};
      BURNISH_UNROLL for (int i = 0; i < kTaps; ++i) d[i] = t[i];
    }
  }

  template <typename V>
  static BURNISH_INLINE void to_pixels(V (&m)[kTaps]) {
    const V sum = m[1] + m[2];
    const V difference = m[1] - m[2];
    if constexpr (Side == 2) {
      m[0] += sum;
      m[1] = difference + m[3];
    } else {
      const V far_sum = m[3] + m[4];
      const V far_difference = m[3] - m[4];
      m[0] += sum + far_sum;
      if constexpr (Exact) {
        // The last tap's weights are halved, to fit in 16 bits.
        const V last = (far_difference << 2) + m[5];
        m[1] = difference + (far_difference + far_difference);
        m[2] = sum + (far_sum << 2);
        m[3] = difference + (last + last);
      } else {
        m[1] = plus(difference * a, b, far_difference);
        m[2] = plus(sum * (a * a), b * b, far_sum);
        m[3] = plus(plus(m[5], b * b * b, far_difference), a * a * a, difference);
      }
    }
  }

  static BURNISH_INLINE Floats<S> plus(Floats<S> x, float factor, Floats<S> y) {
    return S::fma(y, all<S>(factor), x);
  }
};

// Down the columns of a square that `get(index)` reads, then along its rows. Results that are `Out`
// a side go to `put(row, column, value)`.
template <typename S, int In, int Out, typename V, typename Get, typename Apply, typename Put>
BURNISH_INLINE void both_ways(const Get& get, const Apply& apply, const Put& put) {
  V half[Out][In];
  for (int column = 0; column < In; ++column) {
    V line[In];
    BURNISH_UNROLL for (int row = 0; row < In; ++row) line[row] = get(row * In + column);
    apply(line);
    BURNISH_UNROLL for (int row = 0; row < Out; ++row) half[row][column] = line[row];
  }
  for (int row = 0; row < Out; ++row) {
    V line[In];
    BURNISH_UNROLL for (int column = 0; column < In; ++column) line[column] = half[row][column];
    apply(line);
    BURNISH_UNROLL for (int column = 0; column < Out; ++column) put(row, column, line[column]);
  }
}

template <typename S, int Side>
void exact_taps(const TileInput& given) {
  using Shorts = typename S::Shorts;
  constexpr int N = Side + 2;
  const TileInput own = given;
  auto* taps = static_cast<int16_t*>(own.taps);
  each_group<S>(own.channels, [&](size_t group) __attribute__((always_inline)) {
    for (size_t at = 0; at < kGroup; at += sizeof(Shorts) / sizeof(int16_t)) {
      both_ways<S, N, N, Shorts>(
          [&](int i) { return S::widen_to_shorts(own.pixels[i] + group + at); },
          [](auto& line) { Transform<S, Side, true>::to_taps(line); },
          [&](int row, int column, Shorts tap) {
            __builtin_memcpy(taps + (row * N + column) * own.tap_stride + at, &tap, sizeof tap);
          });
    }
    taps += own.group_stride;
  });
}

template <typename S, int Side>
void exact_tile(const TileOutput& given) {
  using Words = typename S::Words;
  // F(4,3) gives 576 times a pixel. This is 1/9, modulo 2^32.
  constexpr uint32_t kNinth = 0x38E38E39;
  const TileOutput own = given;
  for (size_t at = 0; at < own.columns; at += S::kLanes) {
    const auto* sums = static_cast<const int32_t*>(own.sums) + at;
    const auto offsets = load<S, Words>(own.terms + at);
    const Floats<S> scales = load<S>(own.terms + own.columns + at);
    const Floats<S> biases = load<S>(own.terms + 2 * own.columns + at);
    both_ways<S, Side + 2, Side, Words>(
        [&](int i) { return load<S, Words>(sums + i * own.columns); },
        [](auto& line) { Transform<S, Side, true>::to_pixels(line); },
        [&](int row, int column, Words sum) {
          const auto whole =
              __builtin_bit_cast(Ints<S>, (Side == 4 ? sum * kNinth : sum) + offsets);
          store<S>(own.out + row * own.line_stride + column * own.columns + at,
                   S::fma(__builtin_convertvector(whole, Floats<S>), scales, biases));
        });
  }
}

template <typename S, int Side>
void rounded_taps(const TileInput& given) {
  constexpr int N = Side + 2;
  constexpr float kLeastTop = 1e-3F;
  const TileInput own = given;
  const Ints<S> zero = Ints<S>{} + own.zero;
  Floats<S> tops[N * N];
  for (Floats<S>& top : tops) top = all<S>(kLeastTop);
  each_group<S>(own.channels, [&](size_t group) {
    for (size_t at = group; at < group + kGroup; at += S::kLanes) {
      both_ways<S, N, N, Floats<S>>([&](int i) { return floats_of<S>(own.pixels[i] + at, zero); },
                                    [](auto& line) { Transform<S, Side, false>::to_taps(line); },
                                    [&](int row, int column, Floats<S> tap) {
                                      const int i = row * N + column;
                                      store<S>(own.scratch + i * own.channels + at, tap);
                                      tops[i] = S::max(tops[i], magnitude<S>(tap));
                                    });
    }
  });
  float inverses[N * N];
  for (int i = 0; i < N * N; ++i)
    inverses[i] = 1 / (own.steps[i * own.step_stride] = S::greatest(tops[i]) * (1.0F / 127));
  for (int i = 0; i < N * N; ++i) {
    const Floats<S> inverse = all<S>(inverses[i]);
    each_group<S>(own.channels, [&](size_t at) {
      Ints<S> bytes[kGroupVectors<S>];
      BURNISH_UNROLL for (int v = 0; v < kGroupVectors<S>; ++v) {
        const Floats<S> tap = load<S>(own.scratch + i * own.channels + at + v * S::kLanes);
        bytes[v] = S::round(S::fma(tap, inverse, all<S>(128)));
      }
      S::store_group(static_cast<uint8_t*>(own.taps) + i * own.tap_stride + at, bytes);
    });
  }
}

template <typename S, int Side>
void rounded_tile(const TileOutput& given) {
  const TileOutput own = given;
  for (size_t at = 0; at < own.columns; at += S::kLanes) {
    const auto* sums = static_cast<const float*>(own.sums) + at;
    const Floats<S> biases = load<S>(own.terms + 2 * own.columns + at);
    both_ways<S, Side + 2, Side, Floats<S>>(
        [&](int i) { return load<S>(sums + i * own.columns); },
        [](auto& line) { Transform<S, Side, false>::to_pixels(line); },
        [&](int row, int column, Floats<S> sum) {
          store<S>(own.out + row * own.line_stride + column * own.columns + at, sum + biases);
        });
  }
}

template <typename S>
constexpr MapKernels map_kernels() noexcept {
  return {
      widen<S>,
      finish<S>,
      slide<S>,
      [](const TileInput& in) { in.side == 2 ? exact_taps<S, 2>(in) : exact_taps<S, 4>(in); },
      [](const TileOutput& of) { of.side == 2 ? exact_tile<S, 2>(of) : exact_tile<S, 4>(of); },
      [](const TileInput& in) { in.side == 2 ? rounded_taps<S, 2>(in) : rounded_taps<S, 4>(in); },
      [](const TileOutput& of) { of.side == 2 ? rounded_tile<S, 2>(of) : rounded_tile<S, 4>(of); }};
}

}  // namespace burnish::engine
