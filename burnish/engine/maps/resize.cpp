// Resizing by the nearest pixel, or between the four nearest. Places are computed in float, as ONNX
// Runtime computes them, so that ties fall the same way.

#include "burnish/engine/maps/layers.h"

namespace burnish::engine {
namespace {

constexpr size_t kResizedElements = 4096;

// Where an output lies along an axis of the input.
struct Between {
  size_t first;
  size_t second;
  float share;  // of the second
};

class ResizeLayer final : public MapLayer {
 public:
  explicit ResizeLayer(const Resizing& how) : how_(how) {}

  Division division(const LayerJob& job) const override {
    const size_t pixels = std::max<size_t>(kResizedElements / job.out.channels, 4);
    return {.band_items = job.out.width,
            .most_items = pixels,
            .column_unit = job.out.channels,
            .item_cycles = static_cast<double>(job.out.channels) + 30,
            .scratch_bytes = pixels * job.out.channels * sizeof(float)};
  }

  Range rows_read(const LayerJob& job, size_t /*input*/, Range rows) const override {
    return {locate(job, 0, rows.first).first, locate(job, 0, rows.end - 1).second + 1};
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    const Map& in = job.in();
    const size_t channels = in.channels;
    auto* sums = reinterpret_cast<float*>(part.scratch);
    float* __restrict out = sums;
    for (size_t pixel = part.items.first; pixel < part.items.end;) {
      const size_t row = pixel / job.out.width;
      const size_t top = row / job.out.height * in.height;
      const Between y = locate(job, 0, row % job.out.height);
      const auto* upper = reinterpret_cast<const float*>(in.row(top + y.first));
      const auto* lower = reinterpret_cast<const float*>(in.row(top + y.second));
      for (const size_t end = std::min(part.items.end, (row + 1) * job.out.width); pixel < end;
           ++pixel, out += channels) {
        const Between x = locate(job, 1, pixel - row * job.out.width);
        const size_t left = x.first * channels;
        const size_t right = x.second * channels;
        if (how_.rule != Resizing::Rule::linear) {
          std::copy_n(upper + left, channels, out);
          continue;
        }
        const float shares[] = {(1 - y.share) * (1 - x.share), (1 - y.share) * x.share,
                                y.share * (1 - x.share), y.share * x.share};
        for (size_t i = 0; i < channels; ++i) {
          out[i] = shares[0] * upper[left + i] + shares[1] * upper[right + i] +
                   shares[2] * lower[left + i] + shares[3] * lower[right + i];
        }
      }
    }
    finish_sums(job, {sums, channels, part.items, {0, channels}});
  }

 private:
  float source_of(float place, float from, float to, float scale) const {
    switch (how_.origin) {
      case Resizing::Origin::asymmetric:
        return place / scale;
      case Resizing::Origin::align_corners:
        return to == 1 ? 0 : place * (from - 1) / (to - 1);
      default:
        return to == 1 && how_.origin == Resizing::Origin::pytorch_half_pixel
                   ? 0
                   : (place + 0.5F) / scale - 0.5F;
    }
  }

  Between locate(const LayerJob& job, size_t axis, size_t place) const {
    const Map& in = job.in();
    if (in.height == job.out.height && in.width == job.out.width) return {place, place, 0};
    const size_t length = axis == 0 ? in.height : in.width;
    const auto from = static_cast<float>(length);
    const auto to = static_cast<float>(axis == 0 ? job.out.height : job.out.width);
    const float scale = how_.scales[axis] > 0 ? how_.scales[axis] : to / from;
    const float source =
        std::clamp(source_of(static_cast<float>(place), from, to, scale), 0.0F, from - 1);
    const size_t below = std::min(static_cast<size_t>(source), length - 1);
    const size_t above = std::min(below + 1, length - 1);
    const float share = source - static_cast<float>(below);
    using enum Resizing::Rule;
    if (how_.rule == linear) return {below, above, share};
    const bool rises = (how_.rule == round_prefer_floor && share > 0.5F) ||
                       (how_.rule == round_prefer_ceil && share >= 0.5F) ||
                       (how_.rule == ceil && share > 0);
    return {rises ? above : below, rises ? above : below, 0};
  }

  Resizing how_;
};

}  // namespace

SharedLayer resizing(const Resizing& how) { return std::make_shared<ResizeLayer>(how); }

}  // namespace burnish::engine
