#include "tests/cpp/engine/kernel_checks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include "burnish/base/random.h"

namespace burnish::engine {
namespace {

// Each vector is exactly as long as a kernel may touch, so the sanitizers see any more.
using Numbers = std::vector<float>;

Numbers normal_numbers(size_t count, Random& random) {
  Numbers numbers(count);
  for (float& number : numbers) number = static_cast<float>(3 * random.normal());
  return numbers;
}

bool are_same(const Numbers& a, const Numbers& b) {
  return std::ranges::equal(a, b, [](float x, float y) {
    return std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y) ||
           (std::isnan(x) && std::isnan(y));
  });
}

Numbers all_row_results(const FloatKernels& kernels, const Numbers& x, const Numbers& y) {
  const size_t count = x.size();
  std::vector<uint8_t> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(y[i]));
  // Adding zero hides which of the two zeros is the greater.
  Numbers all = {kernels.sum(x.data(), count), kernels.greatest(x.data(), count) + 0,
                 kernels.dot_bytes(x.data(), bytes.data(), count)};
  const auto add = [&](const std::function<void(float*)>& write) {
    Numbers out(count);
    write(out.data());
    all.insert(all.end(), out.begin(), out.end());
  };
  for (const BinaryLoop loop : {kernels.add, kernels.subtract, kernels.multiply, kernels.divide}) {
    for (const size_t steps : {1, 2, 3})
      add([&](float* out) { loop(x.data(), steps & 1, y.data(), steps >> 1, out, count); });
  }
  for (int kind = 0; kind <= static_cast<int>(Activation::tanh); ++kind)
    add([&](float* out) { kernels.activate(static_cast<Activation>(kind), x.data(), out, count); });
  Numbers negative = x;
  for (float& number : negative) number = -std::abs(number);
  add([&](float* out) { kernels.activate(Activation::exp, negative.data(), out, count); });
  add([&](float* out) { kernels.normalize(x.data(), y.data(), y.data(), 1e-5F, out, count); });
  add([&](float* out) { kernels.normalize(x.data(), nullptr, nullptr, 1e-12F, out, count); });
  for (size_t block = 16; count % block == 0; block *= 2)
    add([&](float* out) { kernels.rotate(x.data(), block, 0.3F, out, count); });
  for (const int zero : {0, 128}) {
    const size_t depth = (count + kDepthUnit - 1) / kDepthUnit * kDepthUnit;
    std::vector<uint8_t> row(depth + sizeof(float));
    kernels.quantize(x.data(), count, zero, 1e-25F, row.data());
    std::memcpy(&all.emplace_back(), &row[depth], sizeof(float));
    if (!std::isnan(all.back())) all.insert(all.end(), row.begin(), row.end());
  }
  return all;
}

// Of `columns` columns, whatever the kernels' panel.
Numbers product_then_softmax(const FloatKernels& kernels, size_t rows, size_t depth,
                             size_t columns) {
  Random random(rows + depth);
  const Numbers a = normal_numbers(rows * depth, random);
  const Numbers b = normal_numbers(depth * columns, random);
  Numbers mask = normal_numbers(rows * columns, random);
  mask.back() = -std::numeric_limits<float>::infinity();
  Numbers all((4 * rows + 3) * columns);
  const size_t panel = kernels.panel;
  for (size_t first = 0; first < columns; first += panel) {
    const size_t width = std::min(panel, columns - first);
    const auto panel_of = [&](const Numbers& matrix, size_t height) {
      Numbers part(height * panel);
      for (size_t r = 0; r < height; ++r)
        std::copy_n(&matrix[r * columns + first], width, &part[r * panel]);
      return part;
    };
    const bool turned = rows % 2 == 0;
    kernels.product({a.data(), turned ? 1 : depth, turned ? rows : 1, rows, depth,
                     panel_of(b, depth).data(), panel, width, &all[first], columns, rows % 3 > 0});
    for (size_t kind = 0; kind < 3; ++kind) {
      Numbers scores = panel_of(all, rows);
      scores.resize((rows + 1) * panel);
      kernels.softmax({scores.data(), rows, width, 0.25F, kind == 1 ? mask.data() : nullptr,
                       kind == 2 ? panel_of(mask, rows).data() : nullptr, &scores[rows * panel]});
      for (size_t r = 0; r <= rows; ++r)
        std::copy_n(&scores[r * panel], width,
                    &all[(rows + kind * (rows + 1) + r) * columns + first]);
    }
  }
  return all;
}

Numbers attention_over_pages(const FloatKernels& kernels, size_t count, size_t size, size_t first,
                             size_t end) {
  Random random(count + size);
  const size_t page_size = kPageLength * (size + (size + 15) / 16 * 16);
  std::vector<Numbers> pages;
  std::vector<const float*> table;
  while (table.size() * kPageLength < end)
    table.push_back(pages.emplace_back(normal_numbers(page_size, random)).data());
  const Numbers queries = normal_numbers(count * size, random);
  Numbers masks = normal_numbers(count * end, random);
  std::fill_n(masks.rbegin(), count == 3 ? end : 1, -INFINITY);
  const size_t stride = (table.size() + 1) * kPageLength;
  Numbers scores(count * stride);
  Numbers out(count * size);
  PagedAttention task{count, {},   {},    {},  table.data(), 0,         kPageLength * size,
                      size,  size, first, end, 0.05F,        size > 16, scores.data(),
                      stride};
  for (size_t i = 0; i < count; ++i) {
    task.queries[i] = &queries[i * size];
    task.masks[i] = count == 2 ? nullptr : &masks[i * end];
    task.outs[i] = &out[i * size];
  }
  kernels.attend_pages(task);
  return out;
}

Numbers all_map_results(const MapKernels& kernels, size_t channels, float extreme) {
  constexpr size_t kPixels = 36;
  Random random(channels);
  Numbers x = normal_numbers(kPixels * channels, random);
  const Numbers y = normal_numbers(kPixels * channels, random);
  x[random.next() % x.size()] = extreme;
  std::vector<uint8_t> bytes(x.size());
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.next());
  Numbers all;
  const auto add = [&]<typename T>(std::vector<T> out, const auto& write) {
    write(out.data());
    for (const T value : out) all.push_back(static_cast<float>(value));
  };
  const Pixels as_bytes{bytes.data(), channels, {y.data(), 1}, 9};
  const Pixels as_floats{y.data(), channels};
  for (const Pixels& pixels : {as_bytes, as_floats})
    add(Numbers(kPixels * kGroup), [&](float* out) { kernels.widen(pixels, kPixels, out); });
  for (const Bend bend : {Bend::none, Bend::clamp, Bend::leaky, Bend::hard_swish}) {
    for (const Pixels& residual : {Pixels{}, as_bytes, as_floats}) {
      const auto finish = [&](int zero, void* out) {
        kernels.finish({x.data(),
                        channels,
                        kPixels,
                        channels,
                        residual,
                        bend,
                        -0.5F,
                        70,
                        {&y[channels], 1},
                        zero,
                        out,
                        channels});
      };
      add(x, [&](float* out) { finish(-1, out); });
      add(bytes, [&](uint8_t* out) { finish(100, out); });
    }
  }
  const float* lines[] = {x.data(), y.data()};
  for (const size_t pixels : {1, 6, 7, 17}) {
    for (const float* weights : {y.data(), static_cast<const float*>(nullptr)}) {
      add(Numbers(pixels * kGroup), [&](float* out) {
        kernels.slide({lines, 2, 3, kGroup, 2 * kGroup, y.data(), weights, pixels, out});
      });
    }
  }
  std::vector<const uint8_t*> pixels;
  for (size_t i = 0; i < kPixels; ++i) pixels.push_back(&bytes[i * channels]);
  for (const size_t side : {2, 4}) {
    add(std::vector<int16_t>(kPixels * 4 * kGroup), [&](int16_t* taps) {
      kernels.exact_taps({side, pixels.data(), channels, taps, 4 * kGroup, kGroup});
    });
    Numbers steps(kPixels);
    add(bytes, [&](uint8_t* taps) {
      kernels.rounded_taps({side, pixels.data(), channels, taps, channels, 0, 9, steps.data(), 1,
                            Numbers(x.size()).data()});
    });
    all.insert(all.end(), steps.begin(), steps.end());
    for (const auto tile : {kernels.exact_tile, kernels.rounded_tile}) {
      add(Numbers(side * side * kGroup),
          [&](float* out) { tile({side, x.data(), kGroup, y.data(), out, side * kGroup}); });
    }
  }
  return all;
}

struct Int8Case {
  size_t rows;
  size_t depth;
  size_t columns;
  int span;
  bool extreme;
  int bits = 8;
};

// Bit by bit, as kernels.h defines it.
std::vector<int8_t> in_fewer_bits(const std::vector<int8_t>& weights, size_t bits) {
  std::vector<int8_t> packed(weights.size() * bits / 8);
  for (size_t i = 0; i < weights.size(); ++i) {
    const int level = weights[i] + (1 << (bits - 1));
    for (size_t bit = 0; bit < bits; ++bit) {
      const size_t place = i % kUnit / kUnitLine * bits + bit;
      int8_t& byte = packed[(i / kUnit * bits + place / 8) * kUnitLine + i % kUnitLine];
      byte = static_cast<int8_t>(byte | (level >> bit & 1) << place % 8);
    }
  }
  return packed;
}

bool multiplies_exactly(const Int8Kernel& kernel, const Int8Case& given, Random& random) {
  const auto [rows, depth, columns, span, extreme, bits] = given;
  const size_t stride = depth + kDepthUnit;
  const size_t panel = kernel.panel;
  const size_t padded = (columns + panel - 1) / panel * panel;
  const Numbers steps = normal_numbers(rows, random);
  std::vector<uint8_t> bytes((rows - 1) * stride + depth + sizeof(float));
  for (uint8_t& byte : bytes) byte = extreme ? 255 : static_cast<uint8_t>(random.next());
  for (size_t r = 0; r < rows; ++r)
    std::memcpy(&bytes[r * stride + depth], &steps[r], sizeof(float));

  const int most = bits < 8 ? 1 << (bits - 1) : 128 / span;
  std::vector<int8_t> weights(padded * depth);
  Numbers terms = normal_numbers(3 * padded, random);
  Numbers wanted(rows * columns);
  for (size_t c = 0; c < columns; ++c) {
    std::vector<int64_t> sums(rows);
    int32_t offset = 0;
    for (size_t k = 0; k < depth; ++k) {
      const int drawn = extreme ? (c % 2 == 0 ? most : -most)
                                : static_cast<int>(random.next() % (2 * most + 1)) - most;
      const int weight = std::min(drawn, (1 << (bits - 1)) - 1);
      weights[c / panel * panel * depth + (k / 4 * panel + c % panel) * 4 + k % 4] =
          static_cast<int8_t>(weight);
      offset += (kernel.shift - 128) * weight;
      for (size_t r = 0; r < rows; ++r) sums[r] += (bytes[r * stride + k] - 128) * weight;
    }
    float* own = &terms[c / panel * 3 * panel + c % panel];
    std::memcpy(own, &offset, sizeof offset);
    for (size_t r = 0; r < rows; ++r)
      wanted[r * columns + c] =
          std::fma(static_cast<float>(sums[r]), own[panel] * steps[r], own[2 * panel]);
  }
  if (bits < 8) weights = in_fewer_bits(weights, bits);
  Numbers got(rows * columns);
  kernel.product({bytes.data(), stride, &bytes[depth], stride, rows, depth, weights.data(),
                  terms.data(), columns, span, got.data(), columns, bits});
  return are_same(got, wanted);
}

}  // namespace

std::string float_kernels_fault(const FloatKernels& kernels) {
  using Limits = std::numeric_limits<float>;
  Random random(1);
  for (const size_t count : {1, 3, 8, 17, 31, 32, 33, 64, 65, 200}) {
    for (const float extreme :
         {1.0F, 0.0F, -0.0F, 1e-40F, 90.0F, -90.0F, Limits::max(), Limits::lowest(),
          Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
      Numbers x = normal_numbers(count, random);
      const Numbers y = normal_numbers(count, random);
      x[random.next() % count] = extreme;
      if (!are_same(all_row_results(kernels, x, y), all_row_results(kPlainFloats, x, y)))
        return "a row of " + std::to_string(count) + " with " + std::to_string(extreme);
    }
  }
  for (const size_t rows : {1, 2, 3, 5, 8, 15}) {
    for (const size_t columns : {1, 7, 16, 21, 35, 53}) {
      if (!are_same(product_then_softmax(kernels, rows, rows + 4, columns),
                    product_then_softmax(kPlainFloats, rows, rows + 4, columns))) {
        return "a product of " + std::to_string(rows) + " by " + std::to_string(columns);
      }
    }
  }
  for (const size_t count : {1, 2, 3, 4}) {
    for (const auto& [size, first, end] :
         {std::array<size_t, 3>{5, 0, 1}, {16, 19, 32}, {70, 3, 83}}) {
      if (!are_same(attention_over_pages(kernels, count, size, first, end),
                    attention_over_pages(kPlainFloats, count, size, first, end)))
        return "attention of " + std::to_string(count) + " to " + std::to_string(end) + " keys";
    }
  }
  return "";
}

std::string map_kernels_fault(const MapKernels& kernels) {
  for (const size_t channels : {16, 23, 48}) {
    for (const float extreme : {-0.0F, 1e30F, -1e30F, INFINITY, -INFINITY, NAN}) {
      if (!are_same(all_map_results(kernels, channels, extreme),
                    all_map_results(kPlainFloats.maps, channels, extreme))) {
        return "a map of " + std::to_string(channels) + " channels with " + std::to_string(extreme);
      }
    }
  }
  return "";
}

std::string int8_kernel_fault(const Int8Kernel& kernel) {
  Random random(2);
  for (const size_t rows : {1, 2, 3, 7, 16, 17, 33, 50}) {
    for (const int span : {1, 2, 4, 8}) {
      for (const bool extreme : {false, true}) {
        const Int8Case own{rows, kDepthUnit * (1 + random.next() % 2),
                           1 + random.next() % (2 * kernel.panel), span, extreme};
        if (multiplies_exactly(kernel, own, random)) continue;
        return "a product of " + std::to_string(rows) + " by " + std::to_string(own.columns) +
               " with the span " + std::to_string(span);
      }
    }
  }
  for (const size_t rows : {1, 3, 4, 7, 9}) {
    for (const int bits : {3, 4, 5, 6}) {
      const Int8Case own{rows,
                         kDepthUnit * (1 + random.next() % 2),
                         1 + random.next() % (2 * kernel.panel),
                         4,
                         (rows + bits) % 3 == 0,
                         bits};
      if (!multiplies_exactly(kernel, own, random))
        return "a product of " + std::to_string(rows) + " rows in " + std::to_string(bits) +
               " bits";
    }
  }
  return "";
}

}  // namespace burnish::engine
