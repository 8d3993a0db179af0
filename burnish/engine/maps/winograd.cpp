// int8 convolutions of 3 × 3 by Winograd's transform (after arXiv 1509.09308).

#include <bit>
#include <cstring>
#include <numeric>

#include "burnish/engine/maps/layers.h"

namespace burnish::engine {
namespace {

// A part's taps stay in the second cache while all the weights pass by.
constexpr size_t kMostTapBytes = size_t{300} << 10;
constexpr size_t kMostTiles = 30;
constexpr size_t kMostWinogradChannels = 1 << 12;

// For each tap along an axis, its share of the three weights.
template <typename T>
using FilterTransform = std::vector<std::array<T, 3>>;

FilterTransform<int16_t> exact_transform(size_t side) {
  if (side == 2) return {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  return {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 12}};
}

FilterTransform<float> rounded_transform(size_t side) {
  if (side == 2) return {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
  const std::array points = {0.0F, kNearPoint, -kNearPoint, kFarPoint, -kFarPoint};
  FilterTransform<float> rows;
  for (const float point : points) {
    float norm = 1;
    for (const float other : points) norm *= other == point ? 1 : point - other;
    rows.push_back({1 / norm, point / norm, point * point / norm});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

// One output's weights, as [tap][input].
template <typename T>
std::vector<T> taps_of(const Filters& filters, size_t output, const FilterTransform<T>& transform) {
  const size_t inputs = filters.group_inputs();
  const int8_t* weights = filters.weights.values<int8_t>().data() + output * 9 * inputs;
  const std::vector<T> by_input(weights, weights + 9 * inputs);
  std::vector<T> plain(9 * inputs);
  for (size_t input = 0; input < inputs; ++input) {
    for (size_t tap = 0; tap < 9; ++tap) plain[tap * inputs + input] = by_input[9 * input + tap];
  }
  // Each three runs of that length become one for each row of the transform.
  const auto along = [&](const std::vector<T>& from, size_t run) {
    std::vector<T> to(from.size() / 3 * transform.size());
    T* __restrict out = to.data();
    for (const T* x = from.data(); x < from.data() + from.size(); x += 3 * run) {
      for (const auto [a, b, c] : transform) {
        for (size_t i = 0; i < run; ++i)
          *out++ = static_cast<T>(a * x[i] + b * x[run + i] + c * x[2 * run + i]);
      }
    }
    return to;
  };
  return along(along(plain, 3 * inputs), inputs);
}

// Whether that multiple of every sum fits in 32 bits, whatever the bytes.
bool sums_fit(const Filters& filters, uint32_t multiple) {
  const auto weights = filters.weights.values<int8_t>();
  const size_t length = weights.size() / filters.outputs();
  for (size_t first = 0; first < weights.size(); first += length) {
    int32_t up = 0;
    int32_t down = 0;
    for (const int8_t weight : weights.subspan(first, length)) {
      up += std::max<int32_t>(weight, 0);
      down += std::max<int32_t>(-weight, 0);
    }
    if (int64_t{255} * std::max(up, down) * multiple > INT32_MAX) return false;
  }
  return true;
}

// Each pair of inputs stays within 128, which AVX2's 16-bit sums need. Returns the scale.
float round_taps(std::span<const float> exact, int8_t* __restrict rounded) {
  // As integers, magnitudes keep their order, and the loops can be vectorized.
  const auto size_of = [](float x) { return std::bit_cast<int32_t>(x) & INT32_MAX; };
  int32_t top = size_of(1e-6F);
  for (const float one : exact) top = std::max(top, size_of(one));
  for (size_t i = 0; i < exact.size() / 2; ++i)
    top = std::max(top, size_of(exact[2 * i] + exact[2 * i + 1]));
  const auto peak = std::bit_cast<float>(top);
  const float inverse = 127 / peak;
  for (size_t i = 0; i < exact.size(); ++i)
    rounded[i] = static_cast<int8_t>(static_cast<int>(exact[i] * inverse + 128.5F) - 128);
  return peak / 127;
}

class WinogradConvolution final : public MapLayer {
 public:
  WinogradConvolution(const Filters& filters, const WinogradMethod& method, Weights& weights)
      : kernels_(weights.kernels()),
        windows_(filters.windows),
        side_(method.side),
        taps_((side_ + 2) * (side_ + 2)),
        panel_(kernels_.int8->panel),
        inputs_(filters.group_inputs()),
        element_(method.is_exact ? sizeof(int16_t) : 1),
        depth_(round_up(inputs_, method.is_exact ? kGroup : kernels_.int8->depth_unit)),
        most_tiles_(std::clamp<size_t>(kMostTapBytes / (taps_ * depth_ * element_), 8, kMostTiles)),
        zero_(filters.zero),
        padding_(inputs_, static_cast<uint8_t>(zero_)),
        terms_(3 * round_up(filters.outputs(), panel_)) {
    method.is_exact ? pack_exactly(filters, weights) : pack_rounded(filters, weights);
    for (size_t output = 0; output < filters.outputs(); ++output)
      terms_of(output)[2 * panel_] = filters.bias[output];
  }

  Division division(const LayerJob& job) const override {
    const size_t weights = taps_ * depth_ * job.out.channels * element_;
    return {.band_rows = side_,
            .band_items = parts_of(job.out.width, side_),
            .most_items = most_tiles_,
            .column_unit = panel_,
            .item_cycles = static_cast<double>(weights) / 56 +
                           static_cast<double>(taps_ * (inputs_ + job.out.channels)) / 3,
            .weight_bytes = weights,
            .scratch_bytes = scratch_in(nullptr).bytes};
  }

  Range rows_read(const LayerJob& job, size_t /*input*/, Range rows) const override {
    return windows_.rows_read(job.in(), {rows.first, round_up(rows.end, side_)});
  }

  void run(const LayerJob& job, const LayerPart& part) const override {
    const Scratch scratch = scratch_in(part.scratch);
    const MapKernels& maps = kernels_.floats->maps;
    if (!part.repeats_items) transform_inputs(job, part.items, scratch);
    const size_t count = part.items.size();
    const size_t line_stride = count * side_ * panel_;
    for (size_t column = part.columns.first; column < part.columns.end; column += panel_) {
      multiply_taps(scratch, count, column);
      for (size_t slot = 0; slot < count; ++slot) {
        (exact_ ? maps.exact_tile : maps.rounded_tile)(
            {side_, scratch.sums + slot * taps_ * panel_, panel_, &terms_[3 * column],
             scratch.pixels + slot * side_ * panel_, line_stride});
      }
      const Range columns{column, std::min(column + panel_, part.columns.end)};
      each_band(job.out, part.items, [&](size_t image, size_t top, Range tiles, size_t slot) {
        const Range across{tiles.first * side_, std::min(tiles.end * side_, job.out.width)};
        for (size_t i = 0; i < side_ && top + i < job.out.height; ++i) {
          const size_t start = (image * job.out.height + top + i) * job.out.width;
          finish_sums(job, {scratch.pixels + i * line_stride + slot * side_ * panel_,
                            panel_,
                            {start + across.first, start + across.end},
                            columns});
        }
      });
    }
  }

 private:
  struct Scratch {
    std::byte* taps;  // as the product reads them
    float* steps;     // as [tap][tile]
    float* unrounded;
    float* sums;  // or int32
    float* pixels;
    size_t bytes;
  };

  // In elements. It is an odd number of lines, which spreads the taps over the cache.
  size_t tap_stride() const {
    return (parts_of(most_tiles_ * depth_ * element_, kCacheLine) | 1) * kCacheLine / element_;
  }
  Scratch scratch_in(std::byte* memory) const {
    ScratchCutter cutter(memory);
    return {cutter.take<std::byte>(taps_ * tap_stride() * element_),
            cutter.take<float>(taps_ * most_tiles_),
            cutter.take<float>(exact_ ? 0 : taps_ * inputs_),
            cutter.take<float>(most_tiles_ * taps_ * panel_),
            cutter.take<float>(most_tiles_ * side_ * side_ * panel_),
            cutter.bytes()};
  }
  float* terms_of(size_t output) { return &terms_[output / panel_ * 3 * panel_ + output % panel_]; }

  void pack_exactly(const Filters& filters, Weights& weights) {
    auto* packed = weights.take<int16_t>(round_up(filters.outputs(), panel_) * taps_ * depth_);
    const uint32_t multiple = exact_multiple(side_);
    const FilterTransform<int16_t> transform = exact_transform(side_);
    for (size_t output = 0; output < filters.outputs(); ++output) {
      const std::vector<int16_t> taps = taps_of(filters, output, transform);
      for (size_t tap = 0; tap < taps_; ++tap) {
        int16_t* panel = packed + (output / panel_ * taps_ + tap) * depth_ * panel_;
        for (size_t i = 0; i < inputs_; ++i) {
          // The last group starts earlier, with channels that have no weight in it.
          const size_t at = i < depth_ - kGroup ? i : i + depth_ - inputs_;
          panel[at / 2 * 2 * panel_ + output % panel_ * 2 + at % 2] = taps[tap * inputs_ + i];
        }
      }
      const auto own = filters.weights.values<int8_t>().subspan(output * 9 * inputs_, 9 * inputs_);
      const auto offset =
          static_cast<uint32_t>(-zero_ * std::accumulate(own.begin(), own.end(), 0)) * multiple;
      std::memcpy(terms_of(output), &offset, sizeof offset);
      terms_of(output)[panel_] = filters.scales[output] / static_cast<float>(multiple);
    }
    exact_ = packed;
  }

  // As one matrix, whose columns are [panel of outputs][tap][output].
  void pack_rounded(const Filters& filters, Weights& weights) {
    const size_t columns = round_up(filters.outputs(), panel_) * taps_;
    std::vector<int8_t> matrix(columns * inputs_);
    std::vector<float> scales(columns);
    const FilterTransform<float> transform = rounded_transform(side_);
    for (size_t output = 0; output < filters.outputs(); ++output) {
      const std::vector<float> taps = taps_of(filters, output, transform);
      for (size_t tap = 0; tap < taps_; ++tap) {
        const size_t column = (output / panel_ * taps_ + tap) * panel_ + output % panel_;
        scales[column] =
            filters.scales[output] *
            round_taps(std::span(taps).subspan(tap * inputs_, inputs_), &matrix[column * inputs_]);
      }
    }
    const Shape shape = {static_cast<int64_t>(columns)};
    rounded_ = weights.pack_own_int8(
        Tensor::of({shape[0], static_cast<int64_t>(inputs_)}, matrix),
        {Tensor::of(shape, scales), Tensor::of(shape, std::vector<float>(columns)), 128});
  }

  // Calls `visit(image, top row, tiles across, slot of the first)` for the items of each band.
  template <typename Visit>
  void each_band(const Extent& out, Range items, const Visit& visit) const {
    const size_t across = parts_of(out.width, side_);
    const size_t down = parts_of(out.height, side_);
    for (size_t item = items.first; item < items.end;) {
      const size_t band = item / across;
      const size_t first = item % across;
      const size_t count = std::min(across - first, items.end - item);
      visit(band / down, band % down * side_, Range{first, first + count}, item - items.first);
      item += count;
    }
  }

  void transform_inputs(const LayerJob& job, Range items, const Scratch& scratch) const {
    const Map& in = job.in();
    const MapKernels& maps = kernels_.floats->maps;
    const std::array<WindowAxis, 2> axes = windows_.over(in);
    const size_t length = side_ + 2;
    const size_t stride = tap_stride();
    each_band(job.out, items, [&](size_t image, size_t top, Range tiles, size_t slot) {
      for (size_t tile = tiles.first; tile < tiles.end; ++tile, ++slot) {
        std::array<const uint8_t*, kMostTaps> pixels;
        for (size_t i = 0; i < length; ++i) {
          const size_t y = axes[0].place(top, i);
          const std::byte* line = y < in.height ? in.row(image * in.height + y) : nullptr;
          for (size_t j = 0, x = tile * side_ - axes[1].before; j < length; ++j, ++x) {
            pixels[i * length + j] = line && x < in.width
                                         ? reinterpret_cast<const uint8_t*>(line) + x * inputs_
                                         : padding_.data();
          }
        }
        (exact_ ? maps.exact_taps : maps.rounded_taps)(
            {side_, pixels.data(), inputs_,
             scratch.taps + slot * (exact_ ? kGroup : depth_) * element_, stride,
             items.size() * kGroup, zero_, scratch.steps + slot, most_tiles_, scratch.unrounded});
      }
    });
  }

  void multiply_taps(const Scratch& scratch, size_t count, size_t column) const {
    const size_t stride = tap_stride();
    if (exact_) {
      return kernels_.int8->pair_product(
          {reinterpret_cast<const int16_t*>(scratch.taps), taps_, stride, count, depth_ / kGroup,
           exact_ + column * taps_ * depth_, reinterpret_cast<int32_t*>(scratch.sums)});
    }
    for (size_t tap = 0; tap < taps_; ++tap) {
      const size_t first = column * taps_ + tap * panel_;
      multiply(kernels_, rounded_,
               {scratch.taps + tap * stride, count, depth_, scratch.steps + tap * most_tiles_,
                sizeof(float)},
               first, first + panel_, scratch.sums + tap * panel_, taps_ * panel_);
    }
  }

  const KernelSet& kernels_;
  Windows windows_;
  size_t side_;
  size_t taps_;
  size_t panel_;
  size_t inputs_;
  size_t element_;
  size_t depth_;
  size_t most_tiles_;
  int zero_;
  std::vector<uint8_t> padding_;  // a pixel
  std::vector<float> terms_;
  const int16_t* exact_ = nullptr;  // as [panel of outputs][tap]; null for the rounded form
  PackedMatrix rounded_;
};

}  // namespace

bool suits_winograd(const Node& node, const Shape& weights) {
  const Shape ones = {1, 1};
  return weights.size() == 4 && weights[2] == 3 && weights[3] == 3 &&
         std::cmp_greater_equal(std::min(weights[0], weights[1]), kGroup) &&
         std::cmp_less_equal(weights[1], kMostWinogradChannels) &&
         node.get<int64_t>("group", 1) == 1 && node.get<Shape>("strides", ones) == ones &&
         node.get<Shape>("dilations", ones) == ones;
}

SharedLayer winograd_convolution(const Filters& filters, const WinogradMethod& method,
                                 Weights& weights) {
  if (method.is_exact &&
      (!weights.kernels().int8->pair_product || !sums_fit(filters, exact_multiple(method.side))))
    return nullptr;
  return std::make_shared<WinogradConvolution>(filters, method, weights);
}

}  // namespace burnish::engine
