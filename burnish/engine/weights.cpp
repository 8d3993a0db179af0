#include "burnish/engine/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace burnish::engine {
namespace {

// The weights that one call of `interleave` takes of each column.
constexpr size_t kRun = 16;

// What is known of each column of int8 weights.
struct ColumnFacts {
  explicit ColumnFacts(size_t columns) : sums(columns) {}

  std::vector<int32_t> sums;
  // For spans of 2, 4 and 8: the greatest sum of those weights of one sign that share a 16-bit sum.
  int16_t reaches[3] = {};

  // A byte is at most 255, and 255 * 128 fits in 16 bits.
  int span() const {
    return reaches[2] <= 128 ? 8 : reaches[1] <= 128 ? 4 : reaches[0] <= 128 ? 2 : 1;
  }

  // `run` is kRun rows of them. Rows 4i and 4i + 1 go into one sum, and the other two into another.
  void add(const int8_t* run, size_t stride, size_t first, size_t count) {
    for (const size_t half : {0, 2}) {
      int16_t most[3] = {};
      for (size_t column = 0; column < count; ++column) {
        int16_t up[4];
        int16_t down[4];
        _Pragma("GCC unroll 4") for (size_t i = 0; i < 4; ++i) {
          const int8_t a = run[(4 * i + half) * stride + column];
          const int8_t b = run[(4 * i + half + 1) * stride + column];
          up[i] = static_cast<int16_t>(std::max<int16_t>(a, 0) + std::max<int16_t>(b, 0));
          down[i] = static_cast<int16_t>(up[i] - a - b);
        }
        const auto plus = [](int16_t a, int16_t b) { return static_cast<int16_t>(a + b); };
        const auto top = [](int16_t a, int16_t b, int16_t c, int16_t d) {
          return std::max(std::max(a, b), std::max(c, d));
        };
        const int16_t ups[] = {plus(up[0], up[1]), plus(up[2], up[3])};
        const int16_t downs[] = {plus(down[0], down[1]), plus(down[2], down[3])};
        most[0] = top(most[0], 0, top(up[0], up[1], up[2], up[3]),
                      top(down[0], down[1], down[2], down[3]));
        most[1] = std::max(most[1], top(ups[0], ups[1], downs[0], downs[1]));
        most[2] = top(most[2], 0, plus(ups[0], ups[1]), plus(downs[0], downs[1]));
        sums[first + column] += plus(ups[0], ups[1]) - plus(downs[0], downs[1]);
      }
      for (int i = 0; i < 3; ++i) reaches[i] = std::max(reaches[i], most[i]);
    }
  }
};

// Four rows of so many columns, column by column.
void interleave(const int8_t* __restrict rows, size_t stride, size_t columns,
                int8_t* __restrict out) {
  for (size_t column = 0; column < columns; ++column) {
    _Pragma("GCC unroll 4") for (size_t k = 0; k < 4; ++k) {
      out[4 * column + k] = rows[k * stride + column];
    }
  }
}

// As kernels.h describes it. Eight weights go at a time, as one word.
void pack_units(std::span<const int8_t> weights, int bits, std::byte* out) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  constexpr size_t kWords = kUnitLine / sizeof(uint64_t);
  const auto in_each_byte = [](int count) { return kEachByte * ((1U << count) - 1); };
  for (size_t first = 0; first < weights.size(); first += kUnit, out += bits * kUnitLine) {
    uint64_t lines[8][kWords];
    uint64_t packed[8][kWords] = {};
    std::memcpy(lines, weights.data() + first, kUnit);
    for (int line = 0; line < 8; ++line) {
      const int start = line * bits % 8;
      const int low = std::min(bits, 8 - start);
      for (size_t i = 0; i < kWords; ++i) {
        const uint64_t levels = lines[line][i] ^ kEachByte << (bits - 1);
        packed[line * bits / 8][i] |= (levels & in_each_byte(low)) << start;
        packed[line * bits / 8 + 1][i] |= levels >> low & in_each_byte(bits - low);
      }
    }
    std::memcpy(out, packed, bits * kUnitLine);
  }
}

}  // namespace

int packed_bits(const Tensor& matrix, bool transposed) {
  if (std::cmp_greater(matrix.shape()[transposed ? 1 : 0], kMostLowBitDepth)) return 8;
  constexpr size_t kStretch = 4096;
  uint8_t used = 0;
  for (size_t at = 0; at < matrix.size() && used < 32; at += kStretch) {
    for (const int8_t weight :
         matrix.values<int8_t>().subspan(at).first(std::min(kStretch, matrix.size() - at)))
      used |= static_cast<uint8_t>(weight < 0 ? ~weight : weight);
  }
  return used < 32 ? std::max(3, static_cast<int>(std::bit_width(used)) + 1) : 8;
}

void multiply(const KernelSet& kernels, const PackedMatrix& matrix, const ProductRows& rows,
              size_t first_column, size_t end_column, float* out, size_t out_stride) {
  const size_t depth = matrix.depth;
  if (matrix.is_int8()) {
    return kernels.int8->product(
        {reinterpret_cast<const uint8_t*>(rows.data), rows.stride, rows.steps, rows.step_stride,
         rows.count, depth,
         reinterpret_cast<const int8_t*>(matrix.panels) + first_column * depth * matrix.bits / 8,
         matrix.terms + 3 * first_column, end_column - first_column, matrix.span, out, out_stride,
         matrix.bits});
  }
  for (size_t column = first_column; column < end_column; column += matrix.panel) {
    kernels.floats->product({reinterpret_cast<const float*>(rows.data), rows.stride / sizeof(float),
                             1, rows.count, depth,
                             reinterpret_cast<const float*>(matrix.panels) + column * depth,
                             matrix.panel, std::min(matrix.panel, end_column - column),
                             out + (column - first_column), out_stride, true});
  }
}

void multiply(const KernelSet& kernels, const PackedMatrix& matrix, const std::byte* rows,
              size_t count, size_t first_column, size_t end_column, float* out) {
  const size_t stride = matrix.is_int8() ? matrix.depth + kDepthUnit : matrix.depth * sizeof(float);
  multiply(kernels, matrix, {rows, count, stride, rows + matrix.depth, stride}, first_column,
           end_column, out + first_column, matrix.columns);
}

Weights::Packed& Weights::entry_for(const Tensor& matrix, bool transposed) {
  Packed& entry = packed_[{matrix.data(), matrix.dtype(), matrix.shape(), transposed}];
  entry.source = matrix;
  return entry;
}

PackedMatrix Weights::pack_floats(const Tensor& matrix, bool transposed) {
  PackedMatrix& packed = entry_for(matrix, transposed).matrix;
  if (!packed.panels) packed = float_panels(matrix, transposed);
  return packed;
}

PackedMatrix Weights::pack_int8(const Tensor& matrix, bool transposed, const Int8Terms& terms) {
  Packed& entry = entry_for(matrix, transposed);
  if (!entry.matrix.panels)
    entry = int8_panels(matrix, transposed, kDepthUnit, packed_bits(matrix, transposed));
  return with_terms(entry, terms);
}

PackedMatrix Weights::float_panels(const Tensor& matrix, bool transposed) {
  const auto depth = static_cast<size_t>(matrix.shape()[transposed ? 1 : 0]);
  const size_t columns = matrix.size() / depth;
  const size_t panel = kernels_.floats->panel;
  std::byte* panels = store_.take(round_up(columns, panel) * depth * sizeof(float));
  const auto copy = [&](size_t to, size_t from, size_t count) {
    std::memcpy(panels + to * sizeof(float), matrix.bytes().data() + from * sizeof(float),
                count * sizeof(float));
  };
  for (size_t first = 0; first < columns; first += panel) {
    const size_t width = std::min(panel, columns - first);
    for (size_t k = 0; k < depth; ++k) {
      const size_t to = first * depth + k * panel;
      if (!transposed) copy(to, k * columns + first, width);
      for (size_t i = 0; transposed && i < width; ++i) copy(to + i, (first + i) * depth + k, 1);
    }
  }
  return {depth, columns, panel, panels};
}

// A band of columns at a time, which stays in the cache until it is packed.
Weights::Packed Weights::int8_panels(const Tensor& matrix, bool transposed, size_t depth_unit,
                                     int bits) {
  constexpr size_t kBand = 256;
  const auto depth = static_cast<size_t>(matrix.shape()[transposed ? 1 : 0]);
  const size_t columns = matrix.size() / depth;
  const size_t panel = kernels_.int8->panel;
  const size_t padded = round_up(depth, depth_unit);
  std::byte* panels = store_.take(round_up(columns, panel) * padded * bits / 8);
  const auto* values = static_cast<const int8_t*>(matrix.data());
  ColumnFacts facts(columns);
  std::vector<int8_t> gathered(kRun * kBand);
  std::vector<int8_t> whole;
  for (size_t left = 0; left < columns; left += kBand) {
    const size_t width = std::min(kBand, columns - left);
    std::byte* band = panels + left * padded * bits / 8;
    if (bits < 8) whole.assign(round_up(width, panel) * padded, 0);
    int8_t* bytes = bits < 8 ? whole.data() : reinterpret_cast<int8_t*>(band);
    for (size_t top = 0; top < depth; top += kRun) {
      const bool is_at_hand = !transposed && top + kRun <= depth;
      const int8_t* run = is_at_hand ? values + top * columns + left : gathered.data();
      const size_t stride = is_at_hand ? columns : kBand;
      for (size_t column = left; !is_at_hand && column < left + width; ++column) {
        for (size_t k = top; k < top + kRun; ++k) {
          const size_t at = transposed ? column * depth + k : k * columns + column;
          gathered[(k - top) * kBand + column - left] = k < depth ? values[at] : int8_t{0};
        }
      }
      facts.add(run, stride, left, width);
      for (size_t first = 0; first < width; first += panel) {
        for (size_t k = 0; k < kRun; k += 4) {
          interleave(run + k * stride + first, stride, std::min(panel, width - first),
                     bytes + first * padded + (top + k) * panel);
        }
      }
    }
    if (bits < 8) pack_units(whole, bits, band);
  }
  return {
      matrix, {padded, columns, panel, panels, nullptr, facts.span(), bits}, std::move(facts.sums)};
}

PackedMatrix Weights::with_terms(const Packed& entry, const Int8Terms& terms) {
  const size_t columns = entry.matrix.columns;
  const size_t panel = entry.matrix.panel;
  auto* own = reinterpret_cast<float*>(store_.take(3 * round_up(columns, panel) * sizeof(float)));
  const std::vector<float> scales = terms.scales.to_floats();
  const std::vector<float> bias = terms.bias.to_floats();
  for (size_t column = 0; column < columns; ++column) {
    float* at = own + column / panel * 3 * panel + column % panel;
    const int32_t offset = (kernels_.int8->shift - terms.zero) * entry.sums[column];
    std::memcpy(at, &offset, sizeof offset);
    at[panel] = scales[column];
    at[2 * panel] = bias[column];
  }
  PackedMatrix packed = entry.matrix;
  packed.terms = own;
  return packed;
}

const std::byte* Weights::keep(const Tensor& tensor) {
  std::byte* data = store_.take(tensor.bytes().size());
  std::ranges::copy(tensor.bytes(), reinterpret_cast<char*>(data));
  return data;
}

}  // namespace burnish::engine
