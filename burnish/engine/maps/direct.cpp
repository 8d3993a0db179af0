// A convolution as a product, with a row for each pixel's window.

#include <cstring>

#include "burnish/engine/maps/layers.h"

namespace burnish::engine {
namespace {

// The sums of so many columns stay in the first cache until they are finished.
constexpr size_t kSumColumns = 64;
// Short runs are copied in pieces that may pass their end.
constexpr size_t kPiece = 32;
constexpr size_t kLongestPieced = 4 * kPiece;

// [outputs, taps × inputs] for some neighbouring groups, with zeros between the groups.
template <typename T>
Tensor matrix_of(const Filters& filters, size_t first_group, size_t groups) {
  const size_t taps = filters.windows.taps();
  const size_t inputs = filters.group_inputs();
  const size_t outputs = filters.outputs() / filters.groups;
  const size_t depth = taps * groups * inputs;
  const size_t columns = groups * outputs;
  const T* weights = filters.weights.values<T>().data() + first_group * outputs * inputs * taps;
  std::vector<T> matrix(depth * columns);
  for (size_t column = 0; column < columns; ++column) {
    T* to = matrix.data() + column * depth + column / outputs * inputs;
    for (size_t input = 0; input < inputs; ++input) {
      for (size_t tap = 0; tap < taps; ++tap) to[tap * groups * inputs + input] = *weights++;
    }
  }
  return Tensor::of({static_cast<int64_t>(columns), static_cast<int64_t>(depth)}, matrix);
}

// It reads nothing from `limit` on, but may write up to a piece more.
void copy_runs(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride,
               size_t count, size_t bytes, const std::byte* limit) {
  const auto room = static_cast<size_t>(limit - from);
  const size_t pieced = round_up(bytes, kPiece);
  size_t done = 0;
  if (bytes <= kLongestPieced && room >= pieced) {
    done = std::min(count, (room - pieced) / from_stride + 1);
    for (size_t at = 0; at < bytes; at += kPiece) {
      for (size_t i = 0; i < done; ++i)
        std::memcpy(to + i * to_stride + at, from + i * from_stride + at, kPiece);
    }
  }
  for (size_t i = done; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
}

class DirectConvolution final : public MapLayer {
 public:
  DirectConvolution(const Filters& filters, Weights& weights)
      : kernels_(weights.kernels()),
        windows_(filters.windows),
        zero_(filters.zero),
        element_(filters.is_int8() ? 1 : sizeof(float)) {
    const size_t panel = filters.is_int8() ? kernels_.int8->panel : kernels_.floats->panel;
    column_unit_ = round_up(kGroup, panel);
    // Groups that would not fill a panel share one.
    const size_t outputs = filters.outputs() / filters.groups;
    size_t joined = 1;
    for (size_t more = 2; more <= 2 * kGroup && joined * outputs < kGroup; ++more) {
      if (filters.groups % more == 0) joined = more;
    }
    inputs_ = joined * filters.group_inputs();
    outputs_ = joined * outputs;
    for (size_t group = 0; group < filters.groups; group += joined) {
      const auto own = [&](const std::vector<float>& all) {
        return Tensor::copy(DType::f32, {static_cast<int64_t>(outputs_)}, &all[group * outputs]);
      };
      matrices_.push_back(
          filters.is_int8() ? weights.pack_own_int8(matrix_of<int8_t>(filters, group, joined),
                                                    {own(filters.scales), own(filters.bias), zero_})
                            : weights.pack_own_floats(matrix_of<float>(filters, group, joined)));
    }
    if (!filters.is_int8()) bias_ = filters.bias;
  }

  Division division(const LayerJob& job) const override {
    const size_t weights = matrices_.front().depth * job.out.channels;
    return {.band_items = job.out.width,
            .item_unit = element_ == 1 ? kernels_.int8->tile_rows : 4,
            .most_items = most_pixels(),
            .column_unit = matrices_.size() > 1 ? outputs_ : column_unit_,
            .item_cycles = static_cast<double>(weights * element_) / 40 +
                           static_cast<double>(job.out.channels) / 2,
            .weight_bytes = weights * element_,
            .scratch_bytes = scratch_in(nullptr).bytes};
  }

  Range rows_read(const LayerJob& job, size_t /*input*/, Range rows) const override {
    return windows_.rows_read(job.in(), rows);
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    static constexpr float kStep = 1;
    const Scratch scratch = scratch_in(part.scratch);
    for (size_t group = part.columns.first / outputs_; group * outputs_ < part.columns.end;
         ++group) {
      ProductRows rows{scratch.rows, part.items.size(), row_stride(), &kStep};
      if (const std::byte* there = rows_in_place(job, part.items, group)) {
        rows.data = there;
        rows.stride = job.in().pixel_bytes();
      } else if (!part.repeats_items || matrices_.size() > 1) {
        gather(job, part.items, group, scratch.rows);
      }
      const size_t start = group * outputs_;
      const Range columns{std::max(start, part.columns.first),
                          std::min(start + outputs_, part.columns.end)};
      each_stretch(columns, kSumColumns / column_unit_ * column_unit_, [&](Range own) {
        // An int8 product is fastest on whole panels.
        const size_t sums_stride = round_up(own.size(), element_ == 1 ? column_unit_ : kGroup);
        const size_t first = own.first - start;
        multiply(kernels_, matrices_[group], rows, first,
                 first + (element_ == 1 ? sums_stride : own.size()), scratch.sums, sums_stride);
        for (size_t row = 0; !bias_.empty() && row < rows.count; ++row) {
          float* sums = scratch.sums + row * sums_stride;
          kernels_.floats->add(sums, 1, &bias_[own.first], 1, sums, own.size());
        }
        finish_sums(job, {scratch.sums, sums_stride, part.items, own});
      });
    }
  }

 private:
  struct Scratch {
    float* sums;
    std::byte* rows;
    size_t bytes;
  };

  size_t most_pixels() const { return element_ == 1 ? kernels_.int8->block_rows : 56; }
  // With room for a piece, in an odd number of lines, which spreads the rows over the cache.
  size_t row_stride() const {
    return (parts_of(matrices_.front().depth * element_ + kPiece, kCacheLine) | 1) * kCacheLine;
  }
  Scratch scratch_in(std::byte* memory) const {
    ScratchCutter cutter(memory);
    return {cutter.take<float>(most_pixels() * (kSumColumns + kGroup + column_unit_)),
            cutter.take<std::byte>(most_pixels() * row_stride()), cutter.bytes()};
  }

  // Null unless the pixels are the rows. A row's padding has no weight, but must be in memory.
  const std::byte* rows_in_place(const LayerJob& job, Range pixels, size_t group) const {
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.size == 1 && axis.stride == 1 && axis.before + axis.after == 0;
    };
    if (!std::ranges::all_of(windows_.axes, is_plain)) return nullptr;
    const size_t skipped = group * inputs_ * element_;
    const auto left = static_cast<size_t>(job.in().end() - job.in().pixel(pixels.end - 1));
    return skipped + matrices_.front().depth * element_ <= left
               ? job.in().pixel(pixels.first) + skipped
               : nullptr;
  }

  void gather(const LayerJob& job, Range pixels, size_t group, std::byte* rows) const {
    const Map& in = job.in();
    const auto [down, across] = windows_.over(in);
    const size_t tap_bytes = inputs_ * element_;
    const size_t line_bytes = across.size * tap_bytes;
    const size_t pixel_bytes = in.pixel_bytes();
    const size_t stride = row_stride();
    const bool has_runs = across.dilation == 1 && matrices_.size() == 1;
    const std::byte* limit = in.end();
    const size_t reach = across.before + in.width + across.stride;
    const Range inside{parts_of(across.before, across.stride),
                       (std::max(reach, across.size) - across.size) / across.stride};
    for (size_t pixel = pixels.first; pixel < pixels.end;) {
      const size_t row = pixel / job.out.width;
      const size_t first = pixel % job.out.width;
      const size_t count = std::min(job.out.width - first, pixels.end - pixel);
      const size_t top = row / job.out.height * in.height;
      // From the top down, so that a piece passes only into what is written later.
      for (size_t i = 0; i < down.size; ++i) {
        const size_t y = down.place(row % job.out.height, i);
        const std::byte* line = y < in.height ? in.row(top + y) + group * tap_bytes : nullptr;
        // The windows whose taps are one run.
        Range runs{first, first};
        if (line && has_runs) {
          runs.first = std::clamp(inside.first, first, first + count);
          runs.end = std::clamp(inside.end, runs.first, first + count);
        }
        for (size_t x = first; x < first + count; ++x) {
          std::byte* to = rows + (x - first) * stride + i * line_bytes;
          if (x == runs.first && !runs.empty()) {
            copy_runs(line + across.place(x, 0) * pixel_bytes, across.stride * pixel_bytes, to,
                      stride, runs.size(), line_bytes, limit);
            x = runs.end - 1;
            continue;
          }
          for (size_t j = 0; j < across.size; ++j) {
            const size_t at = across.place(x, j);
            if (line && at < in.width) {
              std::memcpy(to + j * tap_bytes, line + at * pixel_bytes, tap_bytes);
            } else {
              std::memset(to + j * tap_bytes, zero_, tap_bytes);
            }
          }
        }
      }
      pixel += count;
      rows += count * stride;
    }
  }

  const KernelSet& kernels_;
  Windows windows_;
  int zero_;
  size_t element_;
  size_t column_unit_;
  size_t inputs_;  // of each matrix
  size_t outputs_;
  std::vector<PackedMatrix> matrices_;
  std::vector<float> bias_;  // of floats; an int8 matrix has its own
};

}  // namespace

SharedLayer direct_convolution(const Filters& filters, Weights& weights) {
  return std::make_shared<DirectConvolution>(filters, weights);
}

}  // namespace burnish::engine
