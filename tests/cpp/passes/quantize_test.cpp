#include "burnish/passes/quantize/quantize.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/cost/multiplications.h"
#include "burnish/engine/weights.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/quantize/smooth.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

struct Outcome {
  Model model;
  double error = 0;
  size_t integer_kernels = 0;
};

class Int8 : public testing::TestWithParam<std::string> {
 protected:
  // Calibrates on the one input `x`, and compares the output `y` on it.
  Outcome quantize(const std::string& text, const Tensor& x, Precision precision) {
    const Model model = parse_text(text);
    const TensorMap inputs = {{"x", x}};
    const auto reference = make_runtime("onnxruntime");
    const auto evaluator =
        make_evaluator(reference, 1, {1, [&](size_t) { return TensorMap(inputs); }});
    const ValueShapes shapes = product_shapes(model, *evaluator);
    const auto layers = find_layers(model.graph, shapes);
    Quantizer quantizer(model, layers, calibrate(model, layers, shapes, *evaluator, 1));

    Outcome outcome{quantizer.quantize({std::vector(layers.size(), precision), RangeRule::extremes,
                                        runtime->traits().needs_quantized_outputs})};
    const fs::path path = write_onnx(outcome.model, scratch.new_path(".onnx")).front();
    outcome.error =
        relative_error(runtime->prepare(path, {})->run(inputs).at("y"),
                       reference->prepare(write_model(scratch, text), {})->run(inputs).at("y"));
    for (const Kernel& kernel : runtime->kernels(path, {}, inputs, 0)) {
      outcome.integer_kernels += kernel.integer ? 1 : 0;
    }
    return outcome;
  }

  std::vector<Precision> precisions() const {
    if (!runtime->traits().has_static_int8) return {Precision::dynamic_int8};
    return {Precision::static_int8, Precision::dynamic_int8};
  }

  ScratchFolder scratch;
  std::shared_ptr<Runtime> runtime = make_runtime(GetParam());
};

class StaticInt8 : public Int8 {};

INSTANTIATE_TEST_SUITE_P(Runtimes, Int8, testing::ValuesIn(runtime_names()));
INSTANTIATE_TEST_SUITE_P(Runtimes, StaticInt8, testing::Values(kOnnxRuntime, kOpenVino));

Tensor filled(const Shape& shape, float value) {
  return Tensor::of(shape, std::vector(static_cast<size_t>(element_count(shape)), value));
}

TEST_P(StaticInt8, AResidualBlockRunsInIntegerKernels) {
  const Outcome outcome = quantize(R"(
    x = input f32[n,3,16,16]
    w1 = random f32[16,3,3,3] scale=0.3
    w2 = random f32[16,16,3,3] scale=0.1
    b = random f32[16]
    c1 = Conv(x, w1, b) pads=[1,1,1,1]
    r1 = Relu(c1)
    p = MaxPool(r1) kernel_shape=[2,2] strides=[2,2]
    c2 = Conv(p, w2, b) pads=[1,1,1,1]
    s = Add(c2, p)
    r2 = Relu(s)
    y = Conv(r2, w2)
    output y f32[n,16,6,6]
  )",
                                   normal_tensor({2, 3, 16, 16}, 1), Precision::static_int8);
  EXPECT_THAT(outcome.error, testing::AllOf(testing::Gt(0.001), testing::Lt(0.03)));
  EXPECT_GE(outcome.integer_kernels, 3);
}

TEST_P(Int8, TheLargestInputsAndWeightsDoNotSaturateAProduct) {
  for (int64_t channels : {3, 6, 32}) {
    const std::string c = std::to_string(channels);
    const std::string product = "x = input f32[8," + c + "]; w = const f32[" + c + ",32] -0.5;" +
                                "y = MatMul(x, w); output y f32[8,32]";
    for (Precision precision : precisions())
      EXPECT_LT(quantize(product, filled({8, channels}, 1), precision).error, 0.01);
  }
}

TEST_P(StaticInt8, TheLargestInputsAndWeightsDoNotSaturateAConvolution) {
  for (int64_t channels : {3, 6, 32}) {
    const std::string c = std::to_string(channels);
    const std::string conv = "x = input f32[1," + c + ",8,8]; w = const f32[16," + c +
                             ",3,3] 0.5;" + "y = Conv(x, w); output y f32[1,16,6,6]";
    EXPECT_LT(quantize(conv, filled({1, channels, 8, 8}, 1), Precision::static_int8).error, 0.01);
  }
  const std::string depthwise =
      "x = input f32[1,32,8,8]; w = const f32[32,1,3,3] 0.5; y = Conv(x, w) group=32;"
      "output y f32[1,32,6,6]";
  EXPECT_LT(quantize(depthwise, filled({1, 32, 8, 8}, 1), Precision::static_int8).error, 0.01);
}

// Each weight matrix would saturate if a kernel paired other channels than neighbours.
TEST_P(StaticInt8, KernelsPairOnlyNeighbouringChannels) {
  for (const char* shape : {"[16,32,1,1]", "[16,32,3,3]"}) {
    const int taps = shape[7] == '1' ? 1 : 9;
    std::string values;
    for (int i = 0; i < 16 * 32 * taps; ++i) values += i / taps % 2 == 0 ? ",1" : ",0";
    const std::string text = "x = input f32[1,32,8,8]; w = const f32" + std::string(shape) + " [" +
                             values.substr(1) + "]; y = Conv(x, w); output y f32";
    EXPECT_LT(quantize(text, filled({1, 32, 8, 8}, 1), Precision::static_int8).error, 0.005);
  }
}

TEST_P(StaticInt8, ALargeBiasSurvivesTinyWeights) {
  const Outcome outcome = quantize(R"(
    x = input f32[1,16,8,8]
    w = random f32[16,16,3,3] scale=1e-8
    b = random f32[16] mean=5
    y = Conv(x, w, b)
    output y f32[1,16,6,6]
  )",
                                   normal_tensor({1, 16, 8, 8}, 1), Precision::static_int8);
  EXPECT_LT(outcome.error, 0.01);
}

TEST_P(Int8, ProductsInEveryOrientationKeepTheirBias) {
  for (Precision precision : precisions()) {
    const Outcome outcome = quantize(R"(
      x = input f32[n,64]
      w1 = random f32[32,64] scale=0.1
      w2 = random f32[32,48] scale=0.1
      b1 = random f32[32]
      b2 = random f32[48]
      a = Gemm(x, w1, b1) transB=1
      m = MatMul(a, w2)
      s = Add(b2, m)
      t = Transpose(w2)
      y = MatMul(s, t)
      output y f32[n,32]
    )",
                                     normal_tensor({16, 64}, 1), precision);
    EXPECT_LT(outcome.error, 0.03);
    if (precision == Precision::static_int8 || runtime->traits().has_dynamic_int8) {
      EXPECT_GE(outcome.integer_kernels, 3);
    }
  }
}

TEST_P(Int8, ATiedEmbeddingIsStoredOnce) {
  const Outcome outcome =
      quantize(R"(
    x = input i64[n,4]
    table = random f32[512,64]
    e = Gather(table, x)
    t = Transpose(table)
    y = MatMul(e, t)
    output y f32[n,4,512]
  )",
               Tensor::of<int64_t>({1, 4}, {0, 5, 511, 7}), Precision::dynamic_int8);
  EXPECT_LT(outcome.error, 0.03);
  EXPECT_LT(weight_bytes(outcome.model.graph), 512 * 64 * 5 / 4);
}

TEST(Smoothing, ShrinksAnOutlierChannelAndKeepsTheAnswers) {
  const Model model = parse_text(R"(
    x = input f32[n,64]
    w1 = random f32[64,32]
    w2 = random f32[32,64]
    a = MatMul(x, w1)
    b = Gemm(x, w2) transB=1
    y = Sum(a, b)
    output y f32[n,32], x
  )");
  const auto smoothed = [&](float outlier) {
    std::vector<float> values = normal_tensor({16, 64}, 1).to_floats();
    for (size_t i = 5; i < values.size(); i += 64) values[i] *= outlier;
    const auto feed = [&](size_t) { return TensorMap{{"x", Tensor::of({16, 64}, values)}}; };
    const auto evaluator = make_evaluator(make_runtime("onnxruntime"), 1, {1, feed});
    return smooth_outliers(model, find_layers(model.graph, product_shapes(model, *evaluator)),
                           *evaluator, 1);
  };
  EXPECT_EQ(to_text(smoothed(1)), to_text(model));

  const Model result = smoothed(100);
  ASSERT_TRUE(result.graph.nodes.front().is("Mul"));
  EXPECT_LT(result.graph.constants.at(result.graph.nodes.front().inputs[1]).to_floats()[5], 0.3);
  expect_same_outputs(model, result);
}

TEST(Int8Weights, NoPairPassesSixteenBitsAndTheMeanIsKept) {
  const Tensor weight = normal_tensor({8, 16, 3, 3}, 5);
  const std::vector<double> means = normal_tensor({16}, 6).to_doubles();
  const Int8Weights result = quantize_weights({.is_conv = true}, weight, means);
  const auto floats = weight.to_doubles();
  const auto values = result.values.to_ints();
  EXPECT_GT(std::ranges::max(values), 90);
  for (size_t output = 0; output < 8; ++output) {
    double shift = result.correction[output];
    for (size_t k = 0; k < 144; ++k) {
      const size_t i = output * 144 + k;
      if (k / 9 % 2 == 0) {
        EXPECT_LE(std::abs(values[i] + values[i + 9]), 128);
      }
      shift += (static_cast<double>(values[i]) * result.scales[output] - floats[i]) * means[k / 9];
    }
    EXPECT_GT(std::abs(result.correction[output]), 1e-4);
    EXPECT_NEAR(shift, 0, 1e-5);
  }
}

TEST(Int8Weights, OfAConvolutionHaveTheirSpanAlongEachTapsChannels) {
  const Tensor weight = normal_tensor({20, 32, 3, 3}, 5);
  const Layer layer{.is_conv = true};
  const std::vector<double> means(32);
  const Tensor ones = filled({20}, 1);
  Matrix factor(288, 288);
  for (size_t i = 0; i < factor.rows; ++i) std::fill_n(factor.row(i).begin(), i + 1, 1);
  const Int8Weights rounded = quantize_weights(layer, weight, means, {}, 8);
  for (const Int8Weights& own : {rounded, compensated(layer, weight, rounded, factor, means)}) {
    const auto values = own.values.values<int8_t>();
    std::vector<int8_t> by_tap(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      by_tap[i / 288 * 288 + i % 9 * 32 + i % 288 / 9] = values[i];
    engine::Weights packed(engine::best_kernel_set());
    EXPECT_EQ(packed.pack_own_int8(Tensor::of({20, 288}, by_tap), {ones, ones}).span, 8);
  }
}

TEST(Int8Weights, HaveTheSpanThatTheEngineFindsAndUseItsRange) {
  for (const int64_t depth : {256, 70}) {
    const Tensor weight = normal_tensor({depth, 40}, 5);
    const Layer layer{.outputs_first = false};
    const std::vector<double> means(depth);
    const Tensor ones = filled({40}, 1);
    Matrix factor(depth, depth);
    for (size_t i = 0; i < factor.rows; ++i) std::fill_n(factor.row(i).begin(), i + 1, 1);
    for (const int span : {4, 8}) {
      const Int8Weights rounded = quantize_weights(layer, weight, means, {}, span);
      for (const Int8Weights& own : {rounded, compensated(layer, weight, rounded, factor, means)}) {
        engine::Weights packed(engine::best_kernel_set());
        EXPECT_EQ(packed.pack_int8(own.values, false, {ones, ones}).span, span);
      }
      std::vector<float> restored = rounded.values.to_floats();
      for (size_t i = 0; i < restored.size(); ++i) restored[i] *= rounded.scales[i % 40];
      EXPECT_LT(relative_error(Tensor::of(weight.shape(), restored), weight), 0.02);
    }
  }
}

TEST(Ranges, LeastErrorKeepsACommonTailAndCutsALoneOutlier) {
  std::vector<float> values = normal_tensor({200000}, 1).to_floats();
  std::fill_n(values.begin(), 1000, -20);
  Distribution distribution;
  distribution.add(-20, 100, values, 100);
  const Grid grid = distribution.grid(RangeRule::least_error);
  EXPECT_NEAR(-grid.scale * grid.zero_point, -20, 1);
  EXPECT_LT(grid.scale * (255 - grid.zero_point), 50);
}

TEST(Ranges, ACallThatIsNotFiniteIsLeftOut) {
  Distribution distribution;
  distribution.add(-INFINITY, 1, {}, 1);
  EXPECT_TRUE(distribution.empty());
}

}  // namespace
}  // namespace burnish
