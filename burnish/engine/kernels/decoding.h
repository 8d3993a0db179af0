#pragma once

#include <utility>

#include "burnish/engine/kernels/rows.h"

// The float kernels of a text model's step.

namespace burnish::engine {

template <typename S, size_t Stride, size_t... Lane>
BURNISH_INLINE Floats<S> butterflies_within(Floats<S> x, std::index_sequence<Lane...> lanes) {
  if constexpr (Stride == S::kLanes) {
    return x;
  } else {
    const Floats<S> signs = {((Lane & Stride) == 0 ? 1.0F : -1.0F)...};
    return butterflies_within<S, 2 * Stride>(
        S::fma(x, signs, __builtin_shufflevector(x, x, (Lane ^ Stride)...)), lanes);
  }
}

template <typename S>
void rotate(const float* x, size_t block, float factor, float* out, size_t count) {
  for (size_t i = 0; i < count; i += S::kLanes) {
    store<S>(out + i, butterflies_within<S, 1>(load<S>(x + i) * factor,
                                               std::make_index_sequence<S::kLanes>()));
  }
  for (size_t stride = S::kLanes; stride < block; stride *= 2) {
    for (float* run = out; run < out + count; run += 2 * stride) {
      for (float* at = run; at < run + stride; at += S::kLanes) {
        const Floats<S> a = load<S>(at);
        const Floats<S> b = load<S>(at + stride);
        store<S>(at, a + b);
        store<S>(at + stride, a - b);
      }
    }
  }
}

template <typename S>
float greatest(const float* x, size_t count) {
  Floats<S> tops = all<S>(-__builtin_inff());
  size_t i = 0;
  for (; i + S::kLanes <= count; i += S::kLanes) tops = S::max(load<S>(x + i), tops);
  float top = S::greatest(tops);
  for (; i < count; ++i) top = x[i] > top ? x[i] : top;
  return top;
}

template <typename S>
float dot_bytes(const float* x, const uint8_t* bytes, size_t count) {
  constexpr int kVectors = kSums / S::kLanes;
  Floats<S> sums[kVectors] = {};
  size_t i = 0;
  for (; i + kSums <= count; i += kSums) {
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
      const size_t at = i + v * S::kLanes;
      sums[v] = S::fma(load<S>(x + at),
                       __builtin_convertvector(S::widen(bytes + at) - 128, Floats<S>), sums[v]);
    }
  }
  float total = sum_in_halves<S>(sums);
  for (; i < count; ++i) total += x[i] * static_cast<float>(bytes[i] - 128);
  return total;
}

// Keys lie along the lanes. A vector past the last key repeats the one before.
template <typename S, int R, int C>
BURNISH_INLINE void score_pages(const PagedAttention& task) {
  const size_t last = (task.end - 1) / S::kLanes * S::kLanes;
  for (size_t first = task.first / S::kLanes * S::kLanes; first <= last; first += C * S::kLanes) {
    size_t places[C];
    const float* keys[C];
    BURNISH_UNROLL for (int c = 0; c < C; ++c) {
      places[c] = first + c * S::kLanes < last ? first + c * S::kLanes : last;
      keys[c] = task.pages[places[c] / kPageLength] + task.keys_at + places[c] % kPageLength;
    }
    Floats<S> sums[R][C] = {};
    for (size_t k = 0; k < task.key_size; ++k) {
      Floats<S> right[C];
      BURNISH_UNROLL for (int c = 0; c < C; ++c) right[c] = load<S>(keys[c] + k * kPageLength);
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        const Floats<S> left = all<S>(task.queries[r][k]);
        BURNISH_UNROLL for (int c = 0; c < C; ++c) sums[r][c] = S::fma(left, right[c], sums[r][c]);
      }
    }
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        store<S>(task.scores + r * task.score_stride + places[c], sums[r][c]);
      }
    }
  }
}

template <typename S>
__attribute__((noinline)) void weigh_scores(float* scores, const float* mask, float scale,
                                            size_t count) {
  each_vector<S>(scores, count, [=](const auto& get) {
    return S::fma(get(scores), all<S>(scale), mask ? get(mask) : Floats<S>{});
  });
  const float top = greatest<S>(scores, count);
  for (size_t i = 0; i < count; i += S::kLanes)
    store<S>(scores + i, exponential<S, kLeastWeightPower>(load<S>(scores + i) - top));
}

// Every sum goes through the keys in order, so a key with no weight changes no bit.
template <typename S, int R, int C>
BURNISH_INLINE void mix_pages(const PagedAttention& task) {
  const size_t stride = (task.value_size + kPageLength - 1) / kPageLength * kPageLength;
  for (size_t column = 0; column < task.value_size; column += C * S::kLanes) {
    size_t places[C];
    BURNISH_UNROLL for (int c = 0; c < C; ++c) {
      places[c] = column + c * S::kLanes < stride ? column + c * S::kLanes : column;
    }
    Floats<S> sums[R][C] = {};
    float totals[R] = {};
    for (size_t key = task.first; key < task.end; ++key) {
      const float* values =
          task.pages[key / kPageLength] + task.values_at + key % kPageLength * stride;
      Floats<S> right[C];
      BURNISH_UNROLL for (int c = 0; c < C; ++c) right[c] = load<S>(values + places[c]);
      BURNISH_UNROLL for (int r = 0; r < R; ++r) {
        const Floats<S> weight = all<S>(task.scores[r * task.score_stride + key]);
        totals[r] += weight[0];
        BURNISH_UNROLL for (int c = 0; c < C; ++c) {
          sums[r][c] = S::fma(weight, right[c], sums[r][c]);
        }
      }
    }
    // Through memory, so that no call for a partial vector makes the loop above keep its sums
    // there.
    float mixed[R][C * S::kLanes];
    BURNISH_UNROLL for (int r = 0; r < R; ++r) {
      const bool zeroes = task.zeroes_nan && __builtin_isnan(totals[r]);
      BURNISH_UNROLL for (int c = 0; c < C; ++c) {
        store<S>(mixed[r] + c * S::kLanes, zeroes ? Floats<S>{} : sums[r][c] * (1 / totals[r]));
      }
    }
    for (int r = 0; r < R; ++r) {
      for (size_t at = 0; at < C * S::kLanes; at += S::kLanes)
        store_within<S>(task.outs[r], column + at, task.value_size, load<S>(mixed[r] + at));
    }
  }
}

template <typename S>
void attend_pages(const PagedAttention& given) {
  const PagedAttention task = given;
  with_height<S, kPagedQueries>(task.count, [&]<int R>() {
    constexpr int C = R <= 2 || S::kFloatRows > 4 ? 4 : 2;
    score_pages<S, R, C>(task);
    for (int r = 0; r < R; ++r) {
      weigh_scores<S>(task.scores + r * task.score_stride + task.first,
                      task.masks[r] ? task.masks[r] + task.first : nullptr, task.scale,
                      task.end - task.first);
    }
    mix_pages<S, R, C>(task);
  });
}

}  // namespace burnish::engine
