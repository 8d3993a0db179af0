#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/engine/weights.h"
#include "tests/cpp/engine/kernel_checks.h"
#include "tests/cpp/engine/stand_ins.h"
#include "tests/cpp/support/errors.h"

namespace burnish::engine {
namespace {

TEST(Kernels, OfEverySetAgreeWithThePlainOnes) {
  for (const KernelSet& set : testable_sets()) {
    EXPECT_EQ(float_kernels_fault(*set.floats), "") << set.name;
    EXPECT_EQ(map_kernels_fault(set.floats->maps), "") << set.name;
    EXPECT_EQ(int8_kernel_fault(*set.int8), "") << set.name;
  }
}

TEST(Kernels, GiveActivationsToFloatsLastDigits) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::vector<std::pair<Activation, std::function<double(double)>>> formulas = {
      {Activation::relu, [](double x) { return std::max(x, 0.0); }},
      {Activation::gelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {Activation::gelu_tanh,
       [](double x) {
         return x / 2 *
                (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
       }},
      {Activation::silu, [&](double x) { return x * sigmoid(x); }},
      {Activation::quick_gelu, [&](double x) { return x * sigmoid(1.702 * x); }},
      {Activation::hard_swish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {Activation::sigmoid, sigmoid},
      {Activation::tanh, [](double x) { return std::tanh(x); }}};
  std::vector<float> x = {NAN, -1e30F, 1e30F};
  for (int i = -600; i <= 600; ++i) x.push_back(std::sinh(static_cast<float>(i) / 60) / 4);
  std::vector<float> y(x.size());
  for (const auto& [kind, formula] : formulas) {
    kPlainFloats.activate(kind, x.data(), y.data(), x.size());
    EXPECT_TRUE(std::isnan(y[0]));
    for (size_t i = 1; i < x.size(); ++i)
      ASSERT_NEAR(y[i], formula(x[i]), 7e-7 * (1 + std::abs(y[i])))
          << static_cast<int>(kind) << " at " << x[i];
  }
}

TEST(Kernels, AreCappedByTheSetting) {
  const char* before = std::getenv("BURNISH_MAX_ISA");
  const std::string kept = before ? before : "";
  setenv("BURNISH_MAX_ISA", "plain", 1);
  EXPECT_EQ(best_kernel_set().name, "plain");
  setenv("BURNISH_MAX_ISA", "mmx", 1);
  EXPECT_THAT([] { best_kernel_set(); },
              throws<RuntimeFailure>("BURNISH_MAX_ISA is 'mmx'.\nChoose from 'plain'"));
  setenv("BURNISH_MAX_ISA", kept.c_str(), 1);
}

// A span that is too long would overflow on AVX2, and give wrong sums.
TEST(PackedWeights, HaveTheLongestSpanThatCannotOverflow) {
  const auto span_of = [](const std::vector<std::pair<size_t, int>>& entries, bool transposed) {
    constexpr int64_t kDepth = 30;
    std::vector<int8_t> values(3 * kDepth);
    for (const auto& [k, weight] : entries)
      values[transposed ? 2 * kDepth + k : 3 * k + 2] = static_cast<int8_t>(weight);
    const Tensor ones = Tensor::of<float>({3}, {1, 1, 1});
    const Shape shape = transposed ? Shape{3, kDepth} : Shape{kDepth, 3};
    return Weights(kernel_sets().front())
        .pack_int8(Tensor::of(shape, values), transposed, {ones, ones})
        .span;
  };
  for (const bool transposed : {false, true}) {
    EXPECT_EQ(span_of({{0, 64}, {13, 64}, {1, -128}, {2, 127}, {16, 127}}, transposed), 8);
    EXPECT_EQ(span_of({{0, 65}, {13, 64}}, transposed), 4);
    EXPECT_EQ(span_of({{18, -65}, {23, -64}}, transposed), 2);
    EXPECT_EQ(span_of({{28, 65}, {29, 64}}, transposed), 1);
  }
}

TEST(PackedWeights, TakeTheFewestBitsThatHoldThemAndMultiplyAsBefore) {
  constexpr int64_t kDepth = 70;
  constexpr int64_t kColumns = 300;
  const Tensor ones = Tensor::of({kColumns}, std::vector<float>(kColumns, 1));
  const KernelSet& kernels = best_kernel_set();
  for (const auto& [least, bits] :
       {std::pair(-2, 3), {-4, 3}, {-5, 4}, {-16, 5}, {-32, 6}, {-33, 8}}) {
    std::vector<int8_t> values(kDepth * kColumns);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<int8_t>(least + static_cast<int>(i * i / 7 % 1009) % (-2 * least));
    std::vector<uint8_t> row(3 * kDepthUnit);
    std::iota(row.begin(), row.end(), 100);
    std::ranges::copy(std::bit_cast<std::array<uint8_t, 4>>(1.0F), &row[2 * kDepthUnit]);
    for (const bool transposed : {false, true}) {
      Weights weights(kernels);
      const Shape shape = transposed ? Shape{kColumns, kDepth} : Shape{kDepth, kColumns};
      const PackedMatrix matrix =
          weights.pack_int8(Tensor::of(shape, values), transposed, {ones, ones});
      EXPECT_EQ(matrix.bits, bits);
      std::vector<float> got(kColumns);
      const auto* bytes = reinterpret_cast<const std::byte*>(row.data());
      multiply(kernels, matrix, bytes, 1, 0, matrix.panel, got.data());
      multiply(kernels, matrix, bytes, 1, matrix.panel, kColumns, got.data());
      for (int64_t column = 0; column < kColumns; ++column) {
        int sum = 1;
        for (int64_t k = 0; k < kDepth; ++k)
          sum += row[k] * values[transposed ? column * kDepth + k : k * kColumns + column];
        ASSERT_EQ(got[column], sum) << bits << " bits, column " << column;
      }
    }
  }
}

}  // namespace
}  // namespace burnish::engine
