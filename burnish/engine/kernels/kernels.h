#pragma once

#include <cstddef>
#include <cstdint>

#include "burnish/engine/kernels/map_kernels.h"

// Kernels neither allocate nor start threads. Each does the same operations in the same order on
// every instruction set, and on a row wherever it stands, so results agree bit for bit.

namespace burnish::engine {

enum class Activation { relu, gelu, gelu_tanh, silu, quick_gelu, hard_swish, sigmoid, tanh, exp };

// out[i] = a[i * a_step] op b[i * b_step], with steps of 0 or 1.
using BinaryLoop = void (*)(const void* a, size_t a_step, const void* b, size_t b_step, void* out,
                            size_t count);

// A quantized row is `depth` bytes, then its step as a float. The depth is a multiple of this, and
// rows are that much further apart.
inline constexpr size_t kDepthUnit = 64;

// out[r][c] = sum over k of a[r * row_stride + k * depth_stride] * b[k * b_stride + c]. It reads
// whole vectors of `b`, and has no more columns than a panel.
struct FloatProduct {
  const float* a;
  size_t row_stride;
  size_t depth_stride;
  size_t rows;
  size_t depth;
  const float* b;
  size_t b_stride;
  size_t columns;
  float* out;
  size_t out_stride;
  bool fetches_next;  // the panel that follows `b`
};

// Scores with a row for each key and a panel's width, of which `queries` columns count. They become
// exp(score * scale + mask - the column's greatest), and `sums` gets each column's sum.
struct KeySoftmax {
  float* scores;
  size_t keys;
  size_t queries;
  float scale;
  const float* key_mask;   // a value for each key, or null
  const float* full_mask;  // laid out as the scores, or null
  float* sums;
};

// A page of a cache has so many positions. A head's keys lie in it as [key_size][kPageLength], and
// its values as [kPageLength][value_size, rounded up to a multiple of kPageLength].
inline constexpr size_t kPageLength = 16;
inline constexpr int kPagedQueries = 4;

// Queries that attend to one head's keys from `first` to `end`, of which there is at least one.
struct PagedAttention {
  size_t count;
  const float* queries[kPagedQueries];
  const float* masks[kPagedQueries];  // a value for each key from 0 on, or null
  float* outs[kPagedQueries];
  const float* const* pages;
  size_t keys_at;  // in each page
  size_t values_at;
  size_t key_size;
  size_t value_size;
  size_t first;
  size_t end;
  float scale;
  bool zeroes_nan;
  float* scores;  // room for each query's, and for a page more
  size_t score_stride;
};

struct FloatKernels {
  size_t panel;  // the columns of a float product
  BinaryLoop add;
  BinaryLoop subtract;
  BinaryLoop multiply;
  BinaryLoop divide;
  void (*activate)(Activation, const float* x, float* out, size_t count);
  float (*sum)(const float* x, size_t count);
  // `scale` and `shift` may be null.
  void (*normalize)(const float* x, const float* scale, const float* shift, float epsilon,
                    float* out, size_t count);
  // As burnish/passes/quantize/dynamic.h defines it, with a zero of 128 or 0.
  void (*quantize)(const float* x, size_t count, int zero, float least_step, uint8_t* row);
  void (*product)(const FloatProduct&);
  void (*softmax)(const KeySoftmax&);
  MapKernels maps;
  // Multiplies each block by Hadamard's matrix and the factor. A block is a power of two from 16
  // on.
  void (*rotate)(const float* x, size_t block, float factor, float* out, size_t count);
  // It overlooks NaN.
  float (*greatest)(const float* x, size_t count);
  // The sum of x[i] * (bytes[i] - 128).
  float (*dot_bytes)(const float* x, const uint8_t* bytes, size_t count);
  void (*attend_pages)(const PagedAttention&);
};

// Weights that fit in 3 to 6 bits are packed by the unit, which is eight lines of them. With half
// its range added, line i's weight is at the bits from i * bits on, of a number whose bytes are at
// its place in that many packed lines.
inline constexpr size_t kUnitLine = 64;
inline constexpr size_t kUnit = 8 * kUnitLine;
inline constexpr size_t kMostLowBitDepth = size_t{1} << 14;

// Weights are in panels, one after another, each as [depth / 4][panel][4]. For each panel, `terms`
// has its columns' offsets as int32, then their scales and their biases:
//   out[r][c] = (offset[c] + sum of bytes[r][k] * weight[k][c]) * (step[r] * scale[c]) + bias[c]
struct Int8Product {
  const uint8_t* bytes;
  size_t stride;
  const void* steps;
  size_t step_stride;  // in bytes
  size_t rows;
  size_t depth;
  const int8_t* weights;
  const float* terms;
  size_t columns;
  int span;  // so many weights can share a 16-bit sum, as sum_span() finds
  float* out;
  size_t out_stride;
  int bits = 8;                      // with fewer, the depth is a multiple of kDepthUnit
  const int8_t* upcoming = nullptr;  // the weights to fetch meanwhile, if not those that follow
};

struct Int8Kernel {
  size_t panel;
  size_t depth_unit;
  size_t tile_rows;   // it is fastest on a multiple of these
  size_t block_rows;  // that pay for reading the weights once more
  int shift;          // that it takes off each byte
  int best_span;      // beyond which it gains nothing; 0 if it has no 16-bit sums
  void (*product)(const Int8Product&);
  void (*pair_product)(const PairProduct&);  // null if it is no match for the other
};

extern const FloatKernels kPlainFloats, kAvx2Floats, kAvx512Floats, kNeonFloats;
extern const Int8Kernel kPlainInt8, kAvx2Int8, kAvxVnniInt8, kAvx512VnniInt8, kAmxInt8, kNeonInt8;

}  // namespace burnish::engine
