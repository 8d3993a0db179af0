// Layers that have no windows.

#include "burnish/engine/maps/layers.h"

namespace burnish::engine {
namespace {

// A part's pixels are passed over once for each group, so they must stay in the first cache.
constexpr size_t kPointwiseElements = 4096;

Division by_pixels(const Extent& out) {
  const size_t pixels = std::max<size_t>(kPointwiseElements / out.channels, 8);
  return {.band_items = out.width,
          .most_items = pixels,
          .column_unit = out.channels,
          .item_cycles = static_cast<double>(out.channels) / 2,
          .scratch_bytes = (pixels * kGroup + out.channels + kGroup) * sizeof(float)};
}

const float* floats_at(const Map& map, size_t pixel) {
  return reinterpret_cast<const float*>(map.pixel(pixel));
}

class SideBySide final : public MapLayer {
 public:
  explicit SideBySide(ByteGrid grid) : grid_(std::move(grid)) {}

  Division division(const LayerJob& job) const override { return by_pixels(job.out); }

  void run(const LayerJob& job, const LayerPart& part) const override {
    auto* widened = reinterpret_cast<float*>(part.scratch);
    size_t start = 0;
    for (const Map& in : std::span(job.operands).first(job.inputs)) {
      if (in.channels == 0) continue;
      if (in.element > 1) {
        finish_sums(job, {floats_at(in, part.items.first),
                          in.channels,
                          part.items,
                          {start, start + in.channels}});
      } else {
        each_group_in({0, in.channels}, [&](Range group) {
          widen_group(*job.kernels, grid_.pixels(in, part.items.first, group.first),
                      part.items.size(), group.size(), widened);
          finish_sums(job, {widened, kGroup, part.items, {start + group.first, start + group.end}});
        });
      }
      start += in.channels;
    }
  }

 private:
  ByteGrid grid_;
};

class Gating final : public MapLayer {
 public:
  Division division(const LayerJob& job) const override { return by_pixels(job.out); }

  Range rows_read(const LayerJob& /*job*/, size_t input, Range rows) const override {
    return input == 0 ? rows : Range{0, 1};
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    auto* factors = reinterpret_cast<float*>(part.scratch);
    const size_t channels = job.out.channels;
    const size_t image_pixels = job.out.height * job.out.width;
    const ByChannel own = job.epilogue->factors.from(0);
    std::fill_n(factors + channels, kGroup, 0.0F);
    for (size_t first = part.items.first; first < part.items.end;) {
      const size_t image = first / image_pixels;
      const size_t end = std::min(part.items.end, (image + 1) * image_pixels);
      job.kernels->multiply(floats_at(job.operands[1], image), 1, own.values, own.step, factors,
                            channels);
      finish_sums(job, {floats_at(job.in(), first), channels, {first, end}, {0, channels}},
                  factors);
      first = end;
    }
  }
};

class MeanOfPixels final : public MapLayer {
 public:
  Division division(const LayerJob& job) const override {
    const Map& in = job.in();
    return {.column_unit = 2 * kGroup,
            .item_cycles = static_cast<double>(in.height * in.width * in.channels) / 4,
            .scratch_bytes = in.channels * sizeof(float)};
  }

  Range rows_read(const LayerJob& job, size_t /*input*/, Range /*rows*/) const override {
    return {0, job.in().height};
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    const Map& in = job.in();
    const size_t pixels = in.height * in.width;
    const size_t count = part.columns.size();
    auto* sums = reinterpret_cast<float*>(part.scratch);
    std::fill_n(sums, count, 0.0F);
    const float* from = floats_at(in, part.items.first * pixels) + part.columns.first;
    for (size_t pixel = 0; pixel < pixels; ++pixel)
      job.kernels->add(sums, 1, from + pixel * in.channels, 1, sums, count);
    const auto divisor = static_cast<float>(pixels);
    job.kernels->divide(sums, 1, &divisor, 0, sums, count);
    finish_sums(job, {sums, count, part.items, part.columns});
  }
};

}  // namespace

SharedLayer side_by_side(ByteGrid grid) { return std::make_shared<SideBySide>(std::move(grid)); }

SharedLayer gating() { return std::make_shared<Gating>(); }

SharedLayer mean_of_pixels() { return std::make_shared<MeanOfPixels>(); }

}  // namespace burnish::engine
