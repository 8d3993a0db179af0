// The ways of making int8 lose less, and the further forms that it takes.

#include <gmock/gmock.h>

#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/quantize/smooth.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

Quantizer calibrated(const Model& model, Rig& rig) {
  const ValueShapes shapes = observed_shapes(model, rig.evaluator());
  const std::vector<Layer> layers = find_layers(model.graph, shapes);
  return {model, layers, calibrate(model, layers, shapes, rig.evaluator(), 100)};
}

QuantizePlan all(const Quantizer& quantizer, Precision precision) {
  return {std::vector(quantizer.layers().size(), precision), RangeRule::extremes};
}

double int8_error(const Model& model, Rig& rig) {
  Quantizer quantizer = calibrated(model, rig);
  return rig.error(quantizer.quantize(all(quantizer, Precision::static_int8)), model);
}

size_t integer_kernels(const std::string& runtime, const Model& model, const TensorMap& inputs) {
  ScratchFolder scratch;
  const auto kernels = make_runtime(runtime)->kernels(
      write_onnx(model, scratch.new_path(".onnx")).front(), {}, inputs, 0);
  return static_cast<size_t>(std::ranges::count_if(kernels, &Kernel::integer));
}

TEST(Smoothing, EqualizesTheChannelsBetweenConvolutions) {
  Rig rig(normal_calls({2, 8, 6, 6}, 4));
  Model model = parse_text(R"(
    x = input f32[n,8,6,6]; w1 = random f32[8,8,1,1]; b = random f32[8]; w2 = random f32[8,1,3,3]
    a = Conv(x, w1, b); r = Relu(a); y = Conv(r, w2) group=8; output y f32
  )");
  for (const auto& [name, factor] : {std::pair("w1", 60.0F), std::pair("w2", 1 / 60.0F)}) {
    Tensor& weight = model.graph.constants.at(name);
    std::vector<float> values = weight.to_floats();
    for (float& value : std::span(values).first(values.size() / 8)) value *= factor;
    weight = Tensor::of(weight.shape(), values);
  }
  const Model equalized = smooth_outliers(model, find_layers(model.graph, {}), rig.evaluator(), 4);
  EXPECT_EQ(equalized.graph.nodes.size(), 3);
  EXPECT_LT(rig.error(equalized, model), 1e-5);
  EXPECT_LT(int8_error(equalized, rig), 0.25 * int8_error(model, rig));
}

// The first channel is loud from the stem on, through a pool and a residual sum.
Model loud_stream(const std::string& end) {
  Model model = parse_text(R"(
    x = input f32[n,8,6,6]; w1 = random f32[8,8,1,1]; w2 = random f32[8,8,1,1]
    w3 = random f32[8,8,1,1]; w4 = random f32[8,8,1,1]
    a = Conv(x, w1); r = Relu(a); p = MaxPool(r) kernel_shape=[2,2]
    b = Conv(p, w2); c = Relu(b); d = Conv(c, w3); s = Add(p, d); t = Relu(s); y = Conv(t, w4)
  )" + end);
  for (const std::string name : {"w1", "w2", "w3", "w4"}) {
    std::vector<float> values = model.graph.constants.at(name).to_floats();
    for (size_t i = 0; i < 8; ++i) {
      if (name == "w1" || name == "w3") values[i] *= 60;
      if (name == "w2" || name == "w4") values[8 * i] /= 60;
    }
    model.graph.constants.at(name) = Tensor::of({8, 8, 1, 1}, values);
  }
  return model;
}

TEST(Smoothing, EqualizesThroughPoolsAndResidualSums) {
  Rig rig(normal_calls({2, 8, 6, 6}, 4));
  const Model model = loud_stream("output y f32");
  const Model equalized = smooth_outliers(model, find_layers(model.graph, {}), rig.evaluator(), 4);
  EXPECT_EQ(equalized.graph.nodes.size(), model.graph.nodes.size());
  EXPECT_LT(rig.error(equalized, model), 1e-5);
  EXPECT_LT(int8_error(equalized, rig), 0.25 * int8_error(model, rig));
}

TEST(Smoothing, LeavesChannelsThatSomethingElseReads) {
  Rig rig(normal_calls({2, 8, 6, 6}, 4));
  for (const char* end :
       {"output y f32; output s f32", "z = Tanh(d); output y f32; output z f32"}) {
    const Model model = loud_stream(end);
    const Model same = smooth_outliers(model, find_layers(model.graph, {}), rig.evaluator(), 4);
    EXPECT_LT(rig.error(same, model), 1e-5) << end;
  }
}

TEST(Smoothing, FoldsIntoANormThatOnlyProductsRead) {
  Rig rig(normal_calls({16, 8}));
  const Model model = parse_text(R"(
    x = input f32[n,8]; g = const f32[8] [1,1,90,1,1,1,1,1]; b = random f32[8]; w = random f32[8,8]
    h = LayerNormalization(x, g, b); y = MatMul(h, w); output y f32
  )");
  const Model smoothed = smooth_outliers(model, find_layers(model.graph, {}), rig.evaluator(), 1);
  ASSERT_EQ(smoothed.graph.nodes.size(), 2);
  EXPECT_LT(smoothed.graph.constants.at(smoothed.graph.nodes[0].inputs[1]).to_floats()[2], 40);
  EXPECT_LT(rig.error(smoothed, model), 1e-5);
}

TEST(Refine, CompensatedRoundingHelpsWhereInputsAreAlikeAndKeepsPairsSafe) {
  Rig rig(normal_calls({256, 8}, 8));
  const Model model = parse_text(R"(
    x = input f32[n,8]; spread = random f32[8,160]; w = random f32[160,32]
    h = MatMul(x, spread); y = MatMul(h, w); output y f32
  )");
  Quantizer quantizer = calibrated(model, rig);
  const QuantizePlan plan{{Precision::f32, Precision::static_int8}, RangeRule::extremes};
  const auto weights_error = [&] {
    const Model int8 = quantizer.quantize(plan);
    const Tensor& values = int8.graph.constants.at("w/int8");
    std::vector<float> weights = values.to_floats();
    const std::vector<float> scales = int8.graph.constants.at("/int8.1/scales").to_floats();
    for (size_t i = 0; i < weights.size(); ++i) {
      if (i / 32 % 2 == 0) {
        EXPECT_LE(std::abs(weights[i] + weights[i + 32]), 128);
      }
      weights[i] *= scales[i % 32];
    }
    Model rounded = model;
    rounded.graph.constants["w"] = Tensor::of(values.shape(), weights);
    return rig.error(rounded, model);
  };
  const double plain = weights_error();
  quantizer.compensate_rounding({1}, rig.evaluator(), 8, [] {});
  EXPECT_LT(weights_error(), 0.5 * plain);
}

TEST(Refine, CorrectedBiasesUndoTheShiftThatRoundedInputsCause) {
  // Beside one large input, the others are all rounded down.
  std::vector<float> values(size_t{64} * 32, 0.15F);
  for (size_t i = 0; i < values.size(); i += 32) values[i] = 100;
  Rig rig({{{"x", Tensor::of({64, 32}, values)}}});
  const Model model = parse_text(R"(
    x = input f32[n,32]; r = random f32[32,32] mean=1 scale=0.1; v = random f32[32,8]
    h = MatMul(x, r); y = MatMul(h, v); output y f32
  )");
  Quantizer quantizer = calibrated(model, rig);
  const QuantizePlan plan = all(quantizer, Precision::static_int8);
  const double plain = rig.error(quantizer.quantize(plan), model);
  int layers = 0;
  quantizer.correct_biases(plan, rig.evaluator(), 1, [&] { ++layers; });
  EXPECT_EQ(layers, 2);
  EXPECT_LT(rig.error(quantizer.quantize(plan), model), 0.1 * plain);
}

TEST(Int8Forms, AProductRunsAsAnIntegerConvolution) {
  const auto calls = normal_calls({2, 10, 32});
  Rig rig(calls);
  const Model model = parse_text(R"(
    x = input f32[n,t,32]; w = random f32[32,48]; b = random f32[48]
    p = MatMul(x, w); y = Add(p, b); output y f32[n,t,48]
  )");
  Quantizer quantizer = calibrated(model, rig);
  QuantizePlan plan = all(quantizer, Precision::static_int8);
  plan.as_convolutions = true;
  const Model int8 = quantizer.quantize(plan);
  EXPECT_EQ(count_of(int8, "MatMul"), 0);
  EXPECT_LT(rig.error(int8, model), 0.03);
  EXPECT_GE(integer_kernels("openvino", int8, calls[0]), 1);
}

TEST(Int8Forms, ALargeEmbeddingShrinksOnRequest) {
  Rig rig({{{"x", Tensor::of<int64_t>({1, 3}, {5, 900, 17})}}});
  const Model model = parse_text(R"(
    x = input i64[n,t]; table = random f32[1000,32]; w = random f32[32,8]
    e = Gather(table, x); y = MatMul(e, w); output y f32
  )");
  Quantizer quantizer = calibrated(model, rig);
  QuantizePlan plan = all(quantizer, Precision::dynamic_int8);
  EXPECT_GT(weight_bytes(quantizer.quantize(plan).graph), 128000);
  plan.tables = true;
  EXPECT_LT(weight_bytes(quantizer.quantize(plan).graph), 40000);
  EXPECT_LT(rig.error(quantizer.quantize(plan), model), 0.03);
}

}  // namespace
}  // namespace burnish
