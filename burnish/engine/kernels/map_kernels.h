#pragma once

#include <cstddef>
#include <cstdint>

// Kernels for feature maps, whose channels are their last axis. They work on a group of channels at
// a time. Where the channels are no multiple of a group, the last group starts earlier.

namespace burnish::engine {

inline constexpr size_t kGroup = 16;

// A float for each channel if the step is 1. If it is 0, one group's, which serve all.
struct ByChannel {
  const float* values;
  size_t step;
};

// Pixels that are so many elements apart: floats, or with scales, bytes that stand for
// (byte - zero) * scale.
struct Pixels {
  const void* data;
  size_t stride;
  ByChannel scales;
  int zero;
};

enum class Bend { none, clamp, leaky, hard_swish };

// y = bend(sum + residual) * factor, as a float or as the byte round(y) + zero. There is at
// least a group of columns.
struct Finishing {
  const float* sums;
  size_t sums_stride;
  size_t rows;
  size_t columns;
  Pixels residual;  // its data may be null
  Bend bend;
  float low;  // of a clamp; or the slope of a leak
  float high;
  ByChannel factors;
  int zero;  // negative for floats
  void* out;
  size_t out_stride;
};

// A line of windows on one group, in floats. Each pixel is its start plus its window's products
// with the weights, or without weights the greatest in its window.
struct Sliding {
  const float* const* lines;  // one for each row of the window
  size_t height;
  size_t width;
  size_t tap_step;    // in floats
  size_t pixel_step;  // likewise
  const float* start;
  const float* weights;  // as [height][width][group]
  size_t pixels;
  float* out;
};

// Winograd's F(side, 3) makes a tile of side × side pixels from (side + 2)² of the input. Their
// transform has as many taps, and each tap is multiplied by a matrix of its own.
inline constexpr size_t kMostTaps = 36;

// The exact form has the points 0, ±1, ±2 and ∞, and 16-bit taps. Its sums wrap around, and still
// give so many times each output, as long as that fits in 32 bits.
constexpr uint32_t exact_multiple(size_t side) { return side == 2 ? 4 : 64; }
// The rounded form has 8-bit taps. These points, with their negatives, keep F(4,3)'s range small.
inline constexpr float kNearPoint = 0.625F;
inline constexpr float kFarPoint = 1.5F;

struct TileInput {
  size_t side;
  const uint8_t* const* pixels;
  size_t channels;  // at least a group
  void* taps;
  size_t tap_stride;    // in elements
  size_t group_stride;  // likewise, for the exact form
  // The rounded form's: each tap gets a step of its own, and a zero of 128.
  int zero;
  float* steps;
  size_t step_stride;
  float* scratch;  // for all taps and channels
};

// `sums` is [tap][columns], in whole groups: int32 for the exact form, and else floats. `terms` is
// as an Int8Product's for one panel, of which the rounded form reads only the biases.
struct TileOutput {
  size_t side;
  const void* sums;
  size_t columns;
  const float* terms;
  float* out;  // as [side][side][columns]
  size_t line_stride;
};

// For each tap, rows of 16-bit integers times one panel. The rows are [group][row][channel], the
// panel is [pair of channels][column][2], and the sums are [row][tap][column].
struct PairProduct {
  const int16_t* taps;
  size_t tap_count;
  size_t tap_stride;
  size_t rows;
  size_t groups;
  const int16_t* weights;
  int32_t* sums;
};

struct MapKernels {
  // One group of so many pixels, as floats.
  void (*widen)(const Pixels&, size_t count, float* out);
  void (*finish)(const Finishing&);
  void (*slide)(const Sliding&);
  void (*exact_taps)(const TileInput&);
  void (*exact_tile)(const TileOutput&);
  void (*rounded_taps)(const TileInput&);
  void (*rounded_tile)(const TileOutput&);
};

}  // namespace burnish::engine
