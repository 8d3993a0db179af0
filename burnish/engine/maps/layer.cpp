#include "burnish/engine/maps/layer.h"

#include <cstring>

namespace burnish::engine {
namespace {

// The sums that go through the stack at a time.
constexpr size_t kStackRows = 24;
constexpr size_t kStackColumns = 64;

void copy_rows(const void* from, size_t from_stride, void* to, size_t to_stride, size_t rows,
               size_t bytes) {
  for (size_t row = 0; row < rows; ++row) {
    std::memcpy(static_cast<std::byte*>(to) + row * to_stride,
                static_cast<const std::byte*>(from) + row * from_stride, bytes);
  }
}

// For at most so many rows and columns, and a group more.
void finish_activated(const FloatKernels& kernels, Finishing own, Activation activation) {
  static const ChannelFloats kOnes;
  alignas(kCacheLine) float block[kStackRows * (kStackColumns + kGroup)];
  const float* sums = own.sums;
  if (own.residual.data || own.sums_stride != own.columns) {
    kernels.maps.finish({own.sums, own.sums_stride, own.rows, own.columns, own.residual, Bend::none,
                         0, 0, kOnes.from(0), -1, block, own.columns});
    sums = block;
  }
  kernels.activate(activation, sums, block, own.rows * own.columns);
  own.sums = block;
  own.sums_stride = own.columns;
  own.residual = {};
  kernels.maps.finish(own);
}

// Likewise, with less than a group of columns.
template <typename Finish>
void finish_narrow(const Finishing& given, const Finish& finish) {
  float sums[kStackRows * kGroup] = {};
  float residual[kStackRows * kGroup] = {};
  float out[kStackRows * kGroup];
  const auto widen = [&](const void* from, size_t stride, size_t size, void* to) {
    copy_rows(from, stride * size, to, kGroup * size, given.rows, given.columns * size);
  };
  Finishing own = given;
  widen(given.sums, given.sums_stride, sizeof(float), sums);
  if (given.residual.data) {
    widen(given.residual.data, given.residual.stride,
          given.residual.scales.values ? 1 : sizeof(float), residual);
    own.residual.data = residual;
  }
  own.sums = sums;
  own.out = out;
  own.sums_stride = own.out_stride = own.residual.stride = own.columns = kGroup;
  finish(own);
  const size_t size = given.zero < 0 ? sizeof(float) : 1;
  copy_rows(out, kGroup * size, given.out, given.out_stride * size, given.rows,
            given.columns * size);
}

}  // namespace

Extent extent_of(const Dims& dims) {
  const auto channels = static_cast<size_t>(dims.from_end(1));
  if (dims.size() < 2) return {.channels = channels};
  const auto batch = static_cast<size_t>(dims[0]);
  if (dims.size() == 4) return {batch, dims.count(1, 2), dims.count(2, 3), channels};
  return {batch, 1, dims.count(1, dims.size() - 1), channels};
}

ChannelFloats::ChannelFloats(std::vector<float> values)
    : count_(values.size()), values_(std::move(values)) {
  values_.resize(count_ + kGroup, count_ == 1 ? values_.front() : 0);
}

void finish_sums(const LayerJob& job, const Sums& sums, const float* factors) {
  const Epilogue& epilogue = *job.epilogue;
  const auto finishing = [&](Range pixels, Range columns) -> Finishing {
    const size_t skipped = columns.first - sums.columns.first;
    return {sums.data + (pixels.first - sums.pixels.first) * sums.stride + skipped,
            sums.stride,
            pixels.size(),
            columns.size(),
            job.residual().element > 0
                ? epilogue.residual.pixels(job.residual(), pixels.first, columns.first)
                : Pixels{},
            epilogue.bend,
            epilogue.low,
            epilogue.high,
            factors ? ByChannel{factors + skipped, 1} : epilogue.factors.from(columns.first),
            epilogue.zero,
            job.out.pixel(pixels.first) + columns.first * job.out.element,
            job.out.channels};
  };
  const auto finish = [&](const Finishing& own) {
    epilogue.activation ? finish_activated(*job.kernels, own, *epilogue.activation)
                        : job.kernels->maps.finish(own);
  };
  if (!epilogue.activation && sums.columns.size() >= kGroup)
    return finish(finishing(sums.pixels, sums.columns));
  for (size_t first = sums.pixels.first; first < sums.pixels.end; first += kStackRows) {
    each_stretch(sums.columns, kStackColumns, [&](Range columns) {
      const Finishing own =
          finishing({first, std::min(first + kStackRows, sums.pixels.end)}, columns);
      own.columns < kGroup ? finish_narrow(own, finish) : finish(own);
    });
  }
}

void widen_group(const FloatKernels& kernels, const Pixels& pixels, size_t count, size_t channels,
                 float* out) {
  if (channels == kGroup) return kernels.maps.widen(pixels, count, out);
  const size_t size = pixels.scales.values ? 1 : sizeof(float);
  for (size_t first = 0; first < count; first += kStackRows) {
    float whole[kStackRows * kGroup] = {};
    const size_t rows = std::min(kStackRows, count - first);
    copy_rows(static_cast<const std::byte*>(pixels.data) + first * pixels.stride * size,
              pixels.stride * size, whole, kGroup * size, rows, channels * size);
    kernels.maps.widen({whole, kGroup, pixels.scales, pixels.zero}, rows, out + first * kGroup);
  }
}

}  // namespace burnish::engine
