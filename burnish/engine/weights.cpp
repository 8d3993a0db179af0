#include "burnish/engine/weights.h"

#include <algorithm>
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
  void add(const int8_t* run, size_t stride) {
    for (const size_t half : {0, 2}) {
      int16_t most[3] = {};
      for (size_t column = 0; column < sums.size(); ++column) {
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
        sums[column] += plus(ups[0], ups[1]) - plus(downs[0], downs[1]);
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

}  // namespace

void multiply(const KernelSet& kernels, const PackedMatrix& matrix, const ProductRows& rows,
              size_t first_column, size_t end_column, float* out, size_t out_stride) {
  const size_t depth = matrix.depth;
  if (matrix.is_int8()) {
    return kernels.int8->product(
        {reinterpret_cast<const uint8_t*>(rows.data), rows.stride, rows.steps, rows.step_stride,
         rows.count, depth, reinterpret_cast<const int8_t*>(matrix.panels) + first_column * depth,
         matrix.terms + 3 * first_column, end_column - first_column, matrix.span, out, out_stride});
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
  if (!entry.matrix.panels) entry = int8_panels(matrix, transposed, kDepthUnit);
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

Weights::Packed Weights::int8_panels(const Tensor& matrix, bool transposed, size_t depth_unit) {
  const auto depth = static_cast<size_t>(matrix.shape()[transposed ? 1 : 0]);
  const size_t columns = matrix.size() / depth;
  const size_t panel = kernels_.int8->panel;
  const size_t padded = round_up(depth, depth_unit);
  std::byte* panels = store_.take(round_up(columns, panel) * padded);
  const auto* values = static_cast<const int8_t*>(matrix.data());
  ColumnFacts facts(columns);
  std::vector<int8_t> gathered(kRun * columns);
  for (size_t top = 0; top < depth; top += kRun) {
    const int8_t* run = gathered.data();
    if (!transposed && top + kRun <= depth) run = values + top * columns;
    for (size_t column = 0; run == gathered.data() && column < columns; ++column) {
      for (size_t k = top; k < top + kRun; ++k) {
        const size_t at = transposed ? column * depth + k : k * columns + column;
        gathered[(k - top) * columns + column] = k < depth ? values[at] : int8_t{0};
      }
    }
    facts.add(run, columns);
    for (size_t first = 0; first < columns; first += panel) {
      for (size_t k = 0; k < kRun; k += 4) {
        interleave(run + k * columns + first, columns, std::min(panel, columns - first),
                   reinterpret_cast<int8_t*>(panels) + first * padded + (top + k) * panel);
      }
    }
  }
  return {matrix, {padded, columns, panel, panels, nullptr, facts.span()}, std::move(facts.sums)};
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
