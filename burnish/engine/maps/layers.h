#pragma once

#include <memory>

#include "burnish/engine/maps/methods.h"
#include "burnish/engine/maps/windows.h"
#include "burnish/engine/weights.h"

// The kinds of layer.

namespace burnish::engine {

using SharedLayer = std::shared_ptr<const MapLayer>;

// A convolution of floats, or of bytes with int8 weights.
struct Filters {
  Windows windows;
  size_t groups = 1;
  Tensor weights;             // as in ONNX, and aligned
  std::vector<float> bias;    // for each output
  std::vector<float> scales;  // likewise, of its integer sum; empty for floats
  int zero = 0;               // of the bytes

  bool is_int8() const { return !scales.empty(); }
  size_t outputs() const { return bias.size(); }
  size_t group_inputs() const { return static_cast<size_t>(weights.shape()[1]); }
};

// direct.cpp
SharedLayer direct_convolution(const Filters& filters, Weights& weights);

// winograd.cpp
// Null for an exact method that these kernels lack, or whose sums might not fit.
SharedLayer winograd_convolution(const Filters& filters, const WinogradMethod& method,
                                 Weights& weights);

// sliding.cpp
// Each output has one input, of its own.
SharedLayer depthwise_convolution(const Filters& filters, Weights& weights);
enum class Pooling { greatest, mean_inside, mean_with_padding };
SharedLayer pooling(const Windows& windows, Pooling kind);

// pointwise.cpp
// Its inputs side by side. Bytes are read on that grid.
SharedLayer side_by_side(ByteGrid grid = {});
// The first input times the second, which has one pixel an image. Its epilogue has only factors.
SharedLayer gating();
SharedLayer mean_of_pixels();

// resize.cpp
struct Resizing {
  enum class Origin { half_pixel, pytorch_half_pixel, align_corners, asymmetric };
  enum class Rule { linear, round_prefer_floor, round_prefer_ceil, floor, ceil };

  Origin origin;
  Rule rule;
  std::array<float, 2> scales;  // down and across; 0 if the sizes decide
};
SharedLayer resizing(const Resizing& how);

}  // namespace burnish::engine
