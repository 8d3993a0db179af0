#pragma once

#include "burnish/engine/maps/layer.h"
#include "burnish/ir/graph.h"

namespace burnish::engine {

struct WindowAxis {
  size_t size = 1;
  size_t stride = 1;
  size_t dilation = 1;
  size_t before = 0;  // the padding
  size_t after = 0;

  size_t span() const { return (size - 1) * dilation + 1; }
  // Where that tap of that window lies. In the padding before the input, it wraps around.
  size_t place(size_t window, size_t tap) const {
    return window * stride + tap * dilation - before;
  }
};

// The windows of a convolution or a pool, down and across a map. With one axis, it is across.
struct Windows {
  enum class Padding { given, same_upper, same_lower };

  size_t rank = 4;
  std::array<WindowAxis, 2> axes;
  Padding padding = Padding::given;
  bool rounds_up = false;

  size_t taps() const { return axes[0].size * axes[1].size; }
  // With the padding that this input gets.
  std::array<WindowAxis, 2> over(const Extent& input) const;
  // It fails if no window fits.
  Dims result_of(const Dims& input) const;
  Range rows_read(const Extent& input, Range rows) const;
};

// From ONNX's attributes, for windows of that size. Nothing if they are invalid or too large.
std::optional<Windows> windows_of(const Node& node, const Shape& size);

}  // namespace burnish::engine
