#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "burnish/engine/kernels/table.h"
#include "burnish/engine/value.h"

// A feature map is a tensor whose last axis holds the channels. A layer makes one from others, any
// part of it at a time.

namespace burnish::engine {

struct Extent {
  size_t batch = 1;
  size_t height = 1;
  size_t width = 1;
  size_t channels = 1;

  size_t rows() const { return batch * height; }
};

// Of a tensor with any number of axes. Only one with four has more than a row in an image.
Extent extent_of(const Dims& dims);

struct Range {
  size_t first = 0;
  size_t end = 0;

  size_t size() const { return end - first; }
  bool empty() const { return end == first; }
};

// Rows and pixels are counted through the whole batch. Only some rows may be in memory.
struct Map : Extent {
  size_t element = 0;  // 1 for bytes, 4 for floats, and 0 if there is no map
  std::byte* data = nullptr;
  Range present;

  size_t pixel_bytes() const { return channels * element; }
  size_t row_bytes() const { return width * pixel_bytes(); }
  std::byte* pixel(size_t index) const {
    return data + (index - present.first * width) * pixel_bytes();
  }
  std::byte* row(size_t index) const { return pixel(index * width); }
  const std::byte* end() const { return row(present.end); }
};

// A float for each channel, or one for all.
class ChannelFloats {
 public:
  ChannelFloats() : ChannelFloats(std::vector{1.0F}) {}
  explicit ChannelFloats(std::vector<float> values);

  size_t count() const { return count_; }
  ByChannel from(size_t channel) const {
    return count_ > 1 ? ByChannel{values_.data() + channel, 1} : ByChannel{values_.data(), 0};
  }

 private:
  size_t count_;
  std::vector<float> values_;  // a group may start at any channel
};

// What a map's bytes stand for. It is ignored for floats.
struct ByteGrid {
  ChannelFloats scales;
  int zero = 0;

  Pixels pixels(const Map& map, size_t pixel, size_t channel) const {
    return {map.pixel(pixel) + channel * map.element, map.channels,
            map.element == 1 ? scales.from(channel) : ByChannel{}, zero};
  }
};

// What happens to a layer's sums on their way into its map, as in a Finishing.
struct Epilogue {
  ByteGrid residual;
  Bend bend = Bend::none;
  float low = 0;
  float high = 0;
  std::optional<Activation> activation;  // in place of a bend
  ChannelFloats factors;
  int zero = -1;
};

// A layer's operands are its inputs, then its residual.
inline constexpr size_t kMostInputs = 7;

struct LayerJob {
  const FloatKernels* kernels = nullptr;
  std::array<Map, kMostInputs + 1> operands;
  size_t inputs = 0;
  const Epilogue* epilogue = nullptr;
  Map out;

  const Map& in() const { return operands[0]; }
  const Map& residual() const { return operands[inputs]; }
};

// How a layer's work can be cut. An item is a pixel, a tile or a row, and a band is the items that
// make so many whole rows. No band is in two images.
struct Division {
  size_t band_rows = 1;
  size_t band_items = 1;
  size_t item_unit = 1;
  size_t most_items = 1;   // in a part; a multiple of the unit
  size_t column_unit = 1;  // the last part also takes the columns that are left over
  double item_cycles = 0;  // roughly
  size_t weight_bytes = 0;
  size_t scratch_bytes = 0;
};

struct LayerPart {
  Range items;
  Range columns;
  std::byte* scratch;
  bool repeats_items;  // the scratch memory is as a part with the same items left it
};

class MapLayer {
 public:
  virtual ~MapLayer() = default;

  // These two need only the job's extents. Rows are counted within an image.
  virtual Division division(const LayerJob& job) const = 0;
  virtual Range rows_read(const LayerJob& /*job*/, size_t /*input*/, Range rows) const {
    return rows;
  }
  virtual void run(const LayerJob& job, const LayerPart& part) const = 0;
};

// Sums for neighbouring pixels, from the first of those columns on.
struct Sums {
  const float* data;
  size_t stride;
  Range pixels;
  Range columns;
};

// Takes them through the job's epilogue. `factors`, if given, stand for its own from that column
// on.
void finish_sums(const LayerJob& job, const Sums& sums, const float* factors = nullptr);

// As the kernel, but only so many of the group's channels need exist.
void widen_group(const FloatKernels& kernels, const Pixels& pixels, size_t count, size_t channels,
                 float* out);

// Calls `visit(range)` for stretches of that width. What is left of less than a group joins the
// last.
template <typename Visit>
void each_stretch(Range columns, size_t width, const Visit& visit) {
  while (!columns.empty()) {
    const size_t end = columns.size() < width + kGroup ? columns.end : columns.first + width;
    visit(Range{std::exchange(columns.first, end), end});
  }
}

// Calls `visit(range)` for groups that cover them. The last may start earlier, or be the only one
// and narrower.
template <typename Visit>
void each_group_in(Range columns, const Visit& visit) {
  const size_t width = std::min(kGroup, columns.size());
  for (size_t next = columns.first; next < columns.end; next += width) {
    const size_t first = std::min(next, columns.end - width);
    visit(Range{first, first + width});
  }
}

// Hands out a layer's scratch memory. With none, it only finds how much that takes.
class ScratchCutter {
 public:
  explicit ScratchCutter(std::byte* memory) : memory_(memory) {}

  template <typename T>
  T* take(size_t count) {
    const size_t at = std::exchange(bytes_, bytes_ + round_up(count * sizeof(T), kCacheLine));
    return memory_ ? reinterpret_cast<T*>(memory_ + at) : nullptr;
  }
  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

}  // namespace burnish::engine
