#pragma once

#include "burnish/engine/kernels/rows.h"

// Kernels that work on a group of channels of many pixels. Beside what vectors.h lists, `S` has
// `widen`, `round` and `store_group`, and `kWindowPixels` is the length of a tile of windows.

namespace burnish::engine {

template <typename S>
inline constexpr int kGroupVectors = kGroup / S::kLanes;

template <typename S, typename Body>
BURNISH_INLINE void each_group(size_t channels, const Body& body) {
  for (size_t next = 0; next < channels; next += kGroup)
    body(next + kGroup > channels ? channels - kGroup : next);
}

template <typename S>
BURNISH_INLINE Floats<S> floats_of(const uint8_t* bytes, Ints<S> zero) {
  return __builtin_convertvector(S::widen(bytes) - zero, Floats<S>);
}

template <typename S>
void widen(const Pixels& given, size_t count, float* out) {
  constexpr int V = kGroupVectors<S>;
  const Pixels pixels = given;
  if (!pixels.scales.values) {
    const auto* from = static_cast<const float*>(pixels.data);
    for (; count > 0; --count, from += pixels.stride, out += kGroup) {
      BURNISH_UNROLL for (int v = 0; v < V; ++v) {
        store<S>(out + v * S::kLanes, load<S>(from + v * S::kLanes));
      }
    }
    return;
  }
  Floats<S> scales[V];
  BURNISH_UNROLL for (int v = 0; v < V; ++v) {
    scales[v] = load<S>(pixels.scales.values + v * S::kLanes);
  }
  const Ints<S> zero = Ints<S>{} + pixels.zero;
  const auto* from = static_cast<const uint8_t*>(pixels.data);
  for (; count > 0; --count, from += pixels.stride, out += kGroup) {
    BURNISH_UNROLL for (int v = 0; v < V; ++v) {
      store<S>(out + v * S::kLanes, floats_of<S>(from + v * S::kLanes, zero) * scales[v]);
    }
  }
}

template <typename S, Bend Kind>
BURNISH_INLINE Floats<S> bent(Floats<S> x, Floats<S> low, Floats<S> high) {
  if constexpr (Kind == Bend::clamp) return S::min(high, S::max(low, x));
  if constexpr (Kind == Bend::leaky) return x < 0 ? x * low : x;
  if constexpr (Kind == Bend::hard_swish) return hard_swish<S>(x);
  return x;
}

// The sizes of the residual's elements and the result's; 0 if there is no residual.
template <typename S, Bend Kind, int ResidualSize, int OutSize>
void finish_as(const Finishing& given) {
  constexpr int V = kGroupVectors<S>;
  const Finishing own = given;
  const Floats<S> low = all<S>(own.low);
  const Floats<S> high = all<S>(own.high);
  // Ties go to even before the zero is added, so an odd one is added in two parts.
  const Floats<S> zero = all<S>(static_cast<float>(own.zero & ~1));
  const bool is_odd = (own.zero & 1) != 0;
  const Ints<S> residual_zero = Ints<S>{} + own.residual.zero;
  each_group<S>(own.columns, [&](size_t column) __attribute__((always_inline)) {
    Floats<S> factors[V];
    Floats<S> scales[V] = {};
    BURNISH_UNROLL for (int v = 0; v < V; ++v) {
      const auto of = [&](ByChannel each) {
        return load<S>(each.values + column * each.step + v * S::kLanes);
      };
      factors[v] = of(own.factors);
      if constexpr (ResidualSize == 1) scales[v] = of(own.residual.scales);
    }
    const float* sums = own.sums + column;
    const auto* residual = static_cast<const uint8_t*>(own.residual.data) + column * ResidualSize;
    auto* out = static_cast<uint8_t*>(own.out) + column * OutSize;
    for (size_t row = own.rows; row > 0; --row) {
      Ints<S> bytes[V];
      BURNISH_UNROLL for (int v = 0; v < V; ++v) {
        Floats<S> x = load<S>(sums + v * S::kLanes);
        const uint8_t* other = residual + v * S::kLanes * ResidualSize;
        if constexpr (ResidualSize == 1)
          x = S::fma(floats_of<S>(other, residual_zero), scales[v], x);
        if constexpr (ResidualSize == 4) x += load<S>(other);
        x = bent<S, Kind>(x, low, high);
        if constexpr (OutSize == 1) {
          bytes[v] = S::round(S::min(S::fma(x, factors[v], zero), all<S>(255)));
        } else {
          store<S>(reinterpret_cast<float*>(out) + v * S::kLanes, x * factors[v]);
        }
      }
      if constexpr (OutSize == 1) {
        if (is_odd) {
          BURNISH_UNROLL for (int v = 0; v < V; ++v) bytes[v] += 1;
        }
        S::store_group(out, bytes);
      }
      sums += own.sums_stride;
      residual += own.residual.stride * ResidualSize;
      out += own.out_stride * OutSize;
    }
  });
}

template <typename S, Bend Kind, int OutSize>
BURNISH_INLINE void finish_with(const Finishing& own) {
  if (!own.residual.data) return finish_as<S, Kind, 0, OutSize>(own);
  if (own.residual.scales.values) return finish_as<S, Kind, 1, OutSize>(own);
  finish_as<S, Kind, 4, OutSize>(own);
}

template <typename S>
void finish(const Finishing& own) {
  const auto with = [&]<Bend Kind>() {
    own.zero < 0 ? finish_with<S, Kind, 4>(own) : finish_with<S, Kind, 1>(own);
  };
  switch (own.bend) {
    case Bend::none:
      return with.template operator()<Bend::none>();
    case Bend::clamp:
      return with.template operator()<Bend::clamp>();
    case Bend::leaky:
      return with.template operator()<Bend::leaky>();
    case Bend::hard_swish:
      return with.template operator()<Bend::hard_swish>();
  }
}

// A step that is known spares a register for each pixel. It is 0 otherwise.
template <typename S, int P, bool Multiplies, size_t Step = 0>
BURNISH_INLINE void slide_tile(const Sliding& own, size_t first) {
  const size_t step = Step > 0 ? Step : own.pixel_step;
  constexpr int V = kGroupVectors<S>;
  Floats<S> sums[P][V];
  BURNISH_UNROLL for (int p = 0; p < P; ++p) {
    BURNISH_UNROLL for (int v = 0; v < V; ++v) sums[p][v] = load<S>(own.start + v * S::kLanes);
  }
  const float* weights = own.weights;
  for (size_t i = 0; i < own.height; ++i) {
    const float* tap = own.lines[i] + first * step;
    for (size_t j = own.width; j > 0; --j, tap += own.tap_step) {
      BURNISH_UNROLL for (int v = 0; v < V; ++v) {
        Floats<S> weight{};
        if constexpr (Multiplies) weight = load<S>(weights + v * S::kLanes);
        BURNISH_UNROLL for (int p = 0; p < P; ++p) {
          const Floats<S> x = load<S>(tap + p * step + v * S::kLanes);
          // All ones is a NaN, which then stays.
          sums[p][v] = Multiplies ? S::fma(x, weight, sums[p][v])
                                  : from_bits<S>(bits_of<S>(S::max(x, sums[p][v])) |
                                                 (x != x));  // NOLINT(misc-redundant-expression)
        }
      }
      if constexpr (Multiplies) weights += kGroup;
    }
  }
  BURNISH_UNROLL for (int p = 0; p < P; ++p) {
    BURNISH_UNROLL for (int v = 0; v < V; ++v) {
      store<S>(own.out + (first + p) * kGroup + v * S::kLanes, sums[p][v]);
    }
  }
}

template <typename S>
void slide(const Sliding& given) {
  const Sliding own = given;
  if (!own.weights) {
    return each_tile<S, 2>(0, own.pixels,
                           [&]<int P>(size_t first) { slide_tile<S, P, false>(own, first); });
  }
  constexpr int P = S::kWindowPixels;
  size_t done = 0;
  for (; done + P <= own.pixels; done += P) {
    if (own.pixel_step == kGroup) {
      slide_tile<S, P, true, kGroup>(own, done);
    } else if (own.pixel_step == 2 * kGroup) {
      slide_tile<S, P, true, 2 * kGroup>(own, done);
    } else {
      break;
    }
  }
  each_tile<S, 4>(done, own.pixels,
                  [&]<int R>(size_t first) { slide_tile<S, R, true>(own, first); });
}

}  // namespace burnish::engine
