#include <cmath>
#include <cstdlib>
#include <numbers>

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

}  // namespace
}  // namespace burnish::engine
