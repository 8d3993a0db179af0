#pragma once

#include "burnish/engine/kernels/decoding.h"
#include "burnish/engine/kernels/winograd.h"

// The float product and attention's softmax. `S::kFloatRows` is the height of a tile.

namespace burnish::engine {

inline constexpr int kPanelVectors = 3;

// Calls `body.template operator()<C>()` with the vectors that hold so many columns.
template <typename S, typename Body>
BURNISH_INLINE void with_vectors(size_t columns, const Body& body) {
  if (columns > 2 * S::kLanes) return body.template operator()<3>();
  if (columns > S::kLanes) return body.template operator()<2>();
  body.template operator()<1>();
}

template <typename S, int R, int C, typename Step>
BURNISH_INLINE void float_tile(const FloatProduct& product, size_t row, const Step& step) {
  const size_t stride = product.row_stride;
  const float* a = product.a + row * stride;
  const float* b = product.b;
  Floats<S> sums[R][C] = {};
  for (size_t k = product.depth; k > 0; --k, a += product.depth_stride, b += product.b_stride) {
    step();
    Floats<S> right[C];
    BURNISH_UNROLL for (int c = 0; c < C; ++c) right[c] = load<S>(b + c * S::kLanes);
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      const Floats<S> left = all<S>(a[r * stride]);
      BURNISH_UNROLL for (int c = 0; c < C; ++c) sums[r][c] = S::fma(left, right[c], sums[r][c]);
    }
  }
  // Through memory, so that no call for a partial vector makes the loop above keep its sums there.
  float edge[R][S::kLanes];
  const size_t last = (C - 1) * S::kLanes;
  const bool is_whole = product.columns == C * S::kLanes;
  float* out = product.out + row * product.out_stride;
  const size_t out_stride = product.out_stride;
  BURNISH_UNROLL for (int r = 0; r < R; ++r) {
    BURNISH_UNROLL for (int c = 0; c < C; ++c) {
      store<S>(c + 1 < C || is_whole ? out + r * out_stride + c * S::kLanes : edge[r], sums[r][c]);
    }
  }
  for (int r = 0; !is_whole && r < R; ++r)
    __builtin_memcpy(out + r * out_stride + last, edge[r],
                     (product.columns - last) * sizeof(float));
}

template <typename S>
void float_product(const FloatProduct& product) {
  if (product.fetches_next && product.columns > 2 * S::kLanes) {
    const size_t step_bytes = product.b_stride * sizeof(float);
    Lookahead<S> ahead(product.b, product.depth * step_bytes, step_bytes,
                       (product.rows + S::kFloatRows - 1) / S::kFloatRows);
    return each_tile<S, S::kFloatRows>(0, product.rows, [&]<int R>(size_t row) {
      float_tile<S, R, kPanelVectors>(product, row, [&] { ahead.step(); });
    });
  }
  with_vectors<S>(product.columns, [&]<int C>() {
    each_tile<S, C == 1 ? 8 : S::kFloatRows>(
        0, product.rows, [&]<int R>(size_t row) { float_tile<S, R, C>(product, row, [] {}); });
  });
}

// A column is summed in the order of its keys, so a key with no weight changes no bit.
template <typename S>
void key_softmax(const KeySoftmax& given) {
  constexpr size_t kWidth = kPanelVectors * S::kLanes;
  const KeySoftmax softmax = given;
  with_vectors<S>(softmax.queries, [&]<int C>() {
    Floats<S> tops[C];
    BURNISH_UNROLL for (int c = 0; c < C; ++c) tops[c] = all<S>(-__builtin_inff());
    for (size_t key = 0; key < softmax.keys; ++key) {
      const Floats<S> shared = all<S>(softmax.key_mask ? softmax.key_mask[key] : 0);
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        const size_t at = key * kWidth + c * S::kLanes;
        const Floats<S> score =
            S::fma(load<S>(softmax.scores + at), all<S>(softmax.scale),
                   softmax.full_mask ? load<S>(softmax.full_mask + at) : shared);
        store<S>(softmax.scores + at, score);
        tops[c] = S::max(score, tops[c]);
      }
    }
    Floats<S> sums[C] = {};
    for (size_t key = 0; key < softmax.keys; ++key) {
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        float* at = softmax.scores + key * kWidth + c * S::kLanes;
        const Floats<S> weight = exponential<S, kLeastWeightPower>(load<S>(at) - tops[c]);
        store<S>(at, weight);
        sums[c] += weight;
      }
    }
    BURNISH_UNROLL for (int c = 0; c < C; ++c) store<S>(softmax.sums + c * S::kLanes, sums[c]);
  });
}

template <typename S>
constexpr FloatKernels float_kernels() noexcept {
  return {kPanelVectors * S::kLanes,
          arithmetic<S, '+'>,
          arithmetic<S, '-'>,
          arithmetic<S, '*'>,
          arithmetic<S, '/'>,
          activate<S>,
          sum<S>,
          normalize<S>,
          quantize<S>,
          float_product<S>,
          key_softmax<S>,
          map_kernels<S>(),
          rotate<S>,
          greatest<S>,
          dot_bytes<S>,
          attend_pages<S>};
}

}  // namespace burnish::engine
