// Depthwise convolutions and pools. They work in floats, on a group of channels at a time.

#include "burnish/engine/maps/layers.h"

namespace burnish::engine {
namespace {

// Sums are finished once there are so many pixels' worth.
constexpr size_t kSlidingSumPixels = 64;
// A part passes over its input once for each group, so that must stay in the second cache.
constexpr size_t kSlidingPartBytes = size_t{128} << 10;

class SlidingLayer final : public MapLayer {
 public:
  SlidingLayer(const Windows& windows, Pooling kind)
      : windows_(windows),
        fill_(kind == Pooling::greatest ? -INFINITY : 0),
        pooling_(kind),
        shared_(kGroup, fill_) {
    if (kind != Pooling::greatest) shared_.resize((1 + windows.taps()) * kGroup, 1);
  }

  SlidingLayer(const Filters& filters, Weights& weights)
      : windows_(filters.windows), grid_{ChannelFloats(), filters.zero} {
    const size_t taps = windows_.taps();
    const std::vector<float> values = filters.weights.to_floats();
    float* terms = weights.take<float>(round_up(filters.outputs(), kGroup) * (1 + taps));
    terms_ = terms;
    each_group_in({0, filters.outputs()}, [&](Range group) {
      for (size_t lane = 0, own = group.first; own < group.end; ++lane, ++own) {
        terms[lane] = filters.bias[own];
        for (size_t tap = 0; tap < taps; ++tap) {
          terms[(1 + tap) * kGroup + lane] =
              values[own * taps + tap] * (filters.is_int8() ? filters.scales[own] : 1);
        }
      }
      terms += (1 + taps) * kGroup;
    });
  }

  Division division(const LayerJob& job) const override {
    const size_t read = windows_.axes[0].stride * job.in().row_bytes();
    const auto outputs = static_cast<double>(job.out.width * job.out.channels);
    return {.most_items = std::max(kSlidingPartBytes / read, 2 * windows_.axes[0].size),
            .column_unit = kGroup,
            .item_cycles = outputs * (static_cast<double>(windows_.taps()) / 12 + 0.7),
            .weight_bytes = terms_ ? job.out.channels * windows_.taps() * sizeof(float) : 0,
            .scratch_bytes = scratch_in(nullptr, job.out).bytes};
  }

  Range rows_read(const LayerJob& job, size_t /*input*/, Range rows) const override {
    return windows_.rows_read(job.in(), rows);
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    const Scratch scratch = scratch_in(part.scratch, job.out);
    const std::array<WindowAxis, 2> axes = windows_.over(job.in());
    const size_t length = line_pixels(job.out);
    const size_t before = std::min(axes[1].before, length);
    const Range inside{before, std::min(before + job.in().width, length)};
    for (size_t slot = 0; !part.repeats_items && slot <= axes[0].span(); ++slot) {
      float* line = scratch.ring + slot * length * kGroup;
      std::fill_n(line, (slot == axes[0].span() ? inside.end : inside.first) * kGroup, fill_);
      std::fill(line + inside.end * kGroup, line + length * kGroup, fill_);
    }
    each_group_in(part.columns,
                  [&](Range group) { run_group(job, part.items, group, axes, inside, scratch); });
  }

 private:
  struct Scratch {
    float* ring;   // a line for each row that a window spans, then one of padding
    size_t* held;  // the row in each
    const float** lines;
    float* sums;
    size_t bytes;
  };

  size_t line_pixels(const Extent& out) const {
    return (out.width - 1) * windows_.axes[1].stride + windows_.axes[1].span();
  }
  Scratch scratch_in(std::byte* memory, const Extent& out) const {
    const WindowAxis& down = windows_.axes[0];
    ScratchCutter cutter(memory);
    return {cutter.take<float>(checked_count({static_cast<int64_t>(down.span() + 1),
                                              static_cast<int64_t>(line_pixels(out)), kGroup})),
            cutter.take<size_t>(down.span()), cutter.take<const float*>(down.size),
            cutter.take<float>((kSlidingSumPixels + out.width) * kGroup), cutter.bytes()};
  }

  void run_group(const LayerJob& job, Range rows, Range group,
                 const std::array<WindowAxis, 2>& axes, Range inside,
                 const Scratch& scratch) const {
    const Map& in = job.in();
    const auto& [down, across] = axes;
    const size_t width = job.out.width;
    const size_t span = down.span();
    const size_t line_floats = line_pixels(job.out) * kGroup;
    const float* terms =
        terms_ ? terms_ + parts_of(group.first, kGroup) * (1 + windows_.taps()) * kGroup
               : shared_.data();
    Sliding sliding{scratch.lines,
                    down.size,
                    across.size,
                    across.dilation * kGroup,
                    across.stride * kGroup,
                    terms,
                    pooling_ == Pooling::greatest ? nullptr : terms + kGroup,
                    width};
    std::fill_n(scratch.held, span, SIZE_MAX);
    size_t top = rows.first / job.out.height * in.height;
    size_t y = rows.first % job.out.height;
    size_t first_slot = 0;
    Range waiting{rows.first * width, rows.first * width};
    for (size_t row = rows.first; row < rows.end; ++row) {
      for (size_t i = 0, slot = first_slot; i < down.size; ++i, slot += down.dilation) {
        if (slot >= span) slot -= span;
        const size_t at = down.place(y, i);
        float* line = scratch.ring + (at < in.height ? slot : span) * line_floats;
        scratch.lines[i] = line;
        if (at >= in.height || std::exchange(scratch.held[slot], top + at) == top + at) continue;
        widen_group(*job.kernels, grid_.pixels(in, (top + at) * in.width, group.first),
                    inside.size(), group.size(), line + inside.first * kGroup);
      }
      for (first_slot += down.stride; first_slot >= span;) first_slot -= span;
      sliding.out = scratch.sums + waiting.size() * kGroup;
      job.kernels->maps.slide(sliding);
      if (pooling_ > Pooling::greatest) divide(sliding.out, in, y, width, axes);
      waiting.end += width;
      if (waiting.size() >= kSlidingSumPixels || row + 1 == rows.end) {
        finish_sums(job, {scratch.sums, kGroup, waiting, group});
        waiting.first = waiting.end;
      }
      if (++y < job.out.height) continue;
      y = 0;
      top += in.height;
    }
  }

  void divide(float* sums, const Extent& in, size_t y, size_t width,
              const std::array<WindowAxis, 2>& axes) const {
    const auto counted = [&](const WindowAxis& axis, size_t window, size_t length) {
      size_t count = 0;
      for (size_t tap = 0; tap < axis.size; ++tap)
        count += pooling_ == Pooling::mean_with_padding || axis.place(window, tap) < length ? 1 : 0;
      return static_cast<float>(count);
    };
    const float rows = counted(axes[0], y, in.height);
    for (size_t x = 0; x < width; ++x) {
      const float share = 1 / (rows * counted(axes[1], x, in.width));
      for (size_t lane = 0; lane < kGroup; ++lane) *sums++ *= share;
    }
  }

  Windows windows_;
  ByteGrid grid_;
  float fill_ = 0;
  std::optional<Pooling> pooling_;
  // A group's start, then its weights: a convolution's for each group, and a pool's for all.
  const float* terms_ = nullptr;
  std::vector<float> shared_;
};

}  // namespace

SharedLayer depthwise_convolution(const Filters& filters, Weights& weights) {
  return std::make_shared<SlidingLayer>(filters, weights);
}

SharedLayer pooling(const Windows& windows, Pooling kind) {
  return std::make_shared<SlidingLayer>(windows, kind);
}

}  // namespace burnish::engine
