#include <gmock/gmock.h>

#include <cstring>

#include "burnish/backends/backends.h"
#include "burnish/base/random.h"
#include "burnish/engine/maps/methods.h"
#include "burnish/engine/partition.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "tests/cpp/engine/encoder.h"
#include "tests/cpp/engine/networks.h"
#include "tests/cpp/engine/stand_ins.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish::engine {
namespace {

Tensor in_onnxruntime(const Model& model, const Tensor& x) {
  return real_evaluator()->open(model)({{"x", x}}).at("y");
}

int64_t one_of(Random& random, const Shape& options) {
  return options[random.below(options.size())];
}

// A convolution of one or two axes with every attribute drawn at random, and an input that it fits.
std::pair<std::string, Shape> random_convolution(Random& random) {
  const int64_t groups = one_of(random, {1, 1, 1, 2, 6, 19, 37});
  const int64_t inputs = one_of(random, groups > 2 ? Shape{1, 1, 4} : Shape{1, 3, 16, 21, 70});
  const int64_t outputs = one_of(random, groups > 2 ? Shape{1, 1, 3} : Shape{1, 7, 16, 24, 90});
  Shape input = {one_of(random, {1, 3}), groups * inputs};
  Shape weights = {groups * outputs, inputs};
  Shape strides;
  Shape dilations;
  Shape pads;
  const bool is_same = random.below(5) == 0;
  for (int64_t axes = one_of(random, {1, 2, 2, 2}); axes > 0; --axes) {
    weights.push_back(one_of(random, {1, 1, 2, 3, 3, 5}));
    strides.push_back(one_of(random, {1, 1, 2, is_same ? 1 : 3}));
    dilations.push_back(one_of(random, {1, 1, is_same ? 1 : 2}));
    input.push_back((weights.back() - 1) * dilations.back() + one_of(random, {1, 2, 6, 13}));
    for (int side = 0; side < 2; ++side) pads.push_back(one_of(random, {0, 0, 1, 3}));
  }
  const std::string padding =
      is_same ? strf("auto_pad=\"SAME_{}\"", random.below(2) == 0 ? "UPPER" : "LOWER")
              : "pads=" + burnish::to_string(pads);
  return {strf("x = input f32{}; w = random f32{}; b = random f32[{}]\n"
               "y = Conv(x, w, b) group={} strides={} dilations={} {}; output y f32",
               burnish::to_string(input), burnish::to_string(weights), weights[0], groups,
               burnish::to_string(strides), burnish::to_string(dilations), padding),
          input};
}

TEST(Maps, AnyConvolutionGivesOnnxRuntimesAnswers) {
  Random random(1);
  for (int i = 0; i < 150; ++i) {
    const auto [text, shape] = random_convolution(random);
    const Tensor x = normal_tensor(shape, i);
    for (const Model& model : {parse_text(text), with_int8_maps(text, x, {i % 2 == 0 ? 2 : 8})}) {
      // A quotient and a product with the inverse may round a byte differently.
      const double tolerance = model.graph.nodes.size() == 1 ? 1e-5 : 1e-3;
      ASSERT_LT(
          relative_error(answer(*program_of(model), {x}, 1 + i % 3), in_onnxruntime(model, x)),
          tolerance)
          << text;
    }
  }
}

// Each reads `a` or `b`, which are maps of 18 channels, and makes `y`.
constexpr auto kMapOperators = std::to_array<const char*>({
    "y = MaxPool(a) kernel_shape=[3,2] strides=[2,3] pads=[1,0,1,1]",
    "y = MaxPool(a) kernel_shape=[3,3] strides=[2,2] ceil_mode=1",
    "y = MaxPool(a) kernel_shape=[2,2] strides=[2,2] pads=[1,1,1,1] ceil_mode=1",
    "y = AveragePool(a) kernel_shape=[3,3] pads=[1,1,1,1]",
    "y = AveragePool(a) kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1] count_include_pad=1",
    "y = AveragePool(a) kernel_shape=[2,2] strides=[2,2] ceil_mode=1",
    "y = AveragePool(a) kernel_shape=[2,3] strides=[2,1] auto_pad=\"SAME_UPPER\"",
    "y = GlobalAveragePool(a)",
    "y = ReduceMean(a) axes=[-1,-2] keepdims=0",
    "y = ReduceMax(a) axes=[1]",
    "s = const f32[4] [1,1,2,3]; y = Resize(a, _, s) coordinate_transformation_mode=\"asymmetric\" "
    "nearest_mode=\"floor\"",
    "s = const f32[4] [1,1,0.5,1.7]; y = Resize(a, _, s)",
    "s = const f32[4] [1,1,0.5,1.5]; y = Resize(a, _, s) nearest_mode=\"round_prefer_ceil\"",
    "s = const f32[4] [1,1,2,0.6]; y = Resize(a, _, s) nearest_mode=\"ceil\"",
    "s = const f32[4] [1,1,2.5,0.6]; y = Resize(a, _, s) mode=\"linear\"",
    "n = Shape(a) end=2; k = const i64[2] [1,30]; s = Concat(n, k) axis=0; y = Resize(a, _, _, s) "
    "mode=\"linear\" coordinate_transformation_mode=\"pytorch_half_pixel\"",
    "n = Shape(a) end=-2; k = const i64[2] [23,4]; s = Concat(n, k) axis=0; y = Resize(a, _, _, s) "
    "mode=\"linear\" coordinate_transformation_mode=\"align_corners\"",
    "k = random f32[18,5,2,2]; h = random f32[5]; y = ConvTranspose(a, k, h) strides=[2,2]",
    "y = DepthToSpace(a) blocksize=3",
    "y = DepthToSpace(a) blocksize=3 mode=\"CRD\"",
    "c = Concat(a, b) axis=1; d = Concat(c, c) axis=2; y = Tanh(d)",
    "k = const i64[2] [7,11]; c, d = Split(a, k) axis=1; y = Concat(d, c) axis=1",
    "f = const i64[2] [1,2]; t = const i64[2] [9,-1]; k = const i64[2] [1,3]; y = Slice(a, f, t, "
    "k)",
    "k = const i64[8] [0,1,2,0,0,0,1,3]; y = Pad(a, k)",
    "g = random f32[18]; v = const f32[18] 2; y = BatchNormalization(a, g, g, g, v)",
    "g = random f32[18,1,1]; c = Add(a, b); d = LeakyRelu(c) alpha=1.5; y = Mul(d, g)",
    "l = const f32[] -0.5; h = const f32[] 1; c = Add(b, a); y = Clip(c, l, h)",
    "g = HardSigmoid(a) alpha=0.16666667; y = Mul(a, g)",
    "g = HardSigmoid(a); y = Mul(a, g)",
    // Sums and products that broadcast.
    "m = GlobalAveragePool(a); k = random f32[18,18,1,1]; c = Conv(m, k); d = Add(c, b); y = "
    "Relu(d)",
    "m = GlobalAveragePool(a); d = Add(b, m); y = Sigmoid(d)",
    "k = random f32[1,18,1,1]; g = random f32[18,1,1]; c = Conv(a, k); y = Mul(c, g)",
    "t = Transpose(a) perm=[0,2,3,1]; k = random f32[18,18]; u = MatMul(t, k); "
    "v = Transpose(u) perm=[0,3,1,2]; g = random f32[1,18,1,1]; z = Mul(v, g); y = Add(z, b)",
});

TEST(Maps, OperatorsBetweenConvolutionsKeepTheChannelsLast) {
  for (const char* text : kMapOperators) {
    const Model model = parse_text(strf(
        "x = input f32[n,4,height,width]; wa = random f32[18,4,1,1]; wb = random f32[18,4,1,1]\n"
        "a = Conv(x, wa); b = Conv(x, wb); {}; output y f32",
        text));
    const auto program = program_of(model);
    // The input's, the output's, and the one that the text asks for.
    EXPECT_LE(steps_of(*program, "Transpose"), std::strstr(text, "MatMul") ? 3 : 2) << text;
    for (const Shape& shape : {Shape{1, 4, 4, 5}, Shape{2, 4, 11, 14}}) {
      const Tensor x = normal_tensor(shape, 1);
      const Tensor got = answer(*program, {x}, 2);
      const Tensor wanted = in_onnxruntime(model, x);
      ASSERT_EQ(got.shape(), wanted.shape()) << text;
      EXPECT_LT(relative_error(got, wanted), 1e-5) << text;
    }
  }
}

const Tensor& images() {
  static const Tensor kImages = normal_tensor({3, 3, 22, 18}, 1);
  return kImages;
}

TEST(Maps, ANetworkStaysInBytesAndErrsAsInOnnxRuntime) {
  const Model floats = parse_text(kImageNetwork);
  const Tensor wanted = in_onnxruntime(floats, images());
  EXPECT_LT(relative_error(answer(*program_of(floats), {images()}), wanted), 1e-5);

  const Model model = with_int8_maps(kImageNetwork, images());
  const auto program = program_of(model);
  EXPECT_EQ(std::ranges::count_if(program->report({}), &StepReport::integer), 9);
  EXPECT_EQ(steps_of(*program, "QuantizeLinear"), 1) << "only the input's";
  for (const char* fused : {"DequantizeLinear", "Relu", "Silu", "HardSwish"})
    EXPECT_EQ(steps_of(*program, fused), 0) << fused;
  const Tensor rounded = in_onnxruntime(model, images());
  EXPECT_LT(relative_error(rounded, wanted), 0.05);
  EXPECT_LT(relative_error(answer(*program, {images()}), rounded),
            relative_error(rounded, wanted) / 4);
}

TEST(Maps, GiveASampleTheSameBitsInAnyBatchThreadsAndKernelSet) {
  for (const Model& model :
       {parse_text(kImageNetwork), with_int8_maps(kImageNetwork, images(), {8}),
        with_int8_maps(kImageNetwork, images(), {2, "F(4,3)"}),
        with_int8_maps(kImageNetwork, images(), {2, "F(4,3)/8"})}) {
    const auto program = program_of(model);
    const Tensor all = answer(*program, {images()});
    EXPECT_EQ(answer(*program, {images().rows(1, 1)}), all.rows(1, 1));
    for (const size_t threads : {2, 3, 64}) EXPECT_EQ(answer(*program, {images()}, threads), all);
    const Tensor small = normal_tensor({1, 3, 6, 10}, 2);
    for (const KernelSet& set : testable_sets())
      EXPECT_EQ(answer(*program_of(model, set), {small}, 2), answer(*program, {small})) << set.name;
  }
}

TEST(Maps, GiveNaNForTheSampleThatHoldsOneAndNoOther) {
  for (const Model& model : {parse_text(kImageNetwork), with_int8_maps(kImageNetwork, images())}) {
    const auto program = program_of(model);
    std::vector<float> x = images().to_floats();
    x[x.size() / 2] = NAN;
    const Tensor got = answer(*program, {Tensor::of(images().shape(), x)});
    EXPECT_THAT(got.rows(1, 1).to_floats(), testing::Each(testing::IsNan()));
    for (const int64_t other : {0, 2})
      EXPECT_EQ(got.rows(other, 1), answer(*program, {images()}).rows(other, 1));
  }
}

TEST(Maps, LargeOnesAreMadeInStripsWithTheSameBits) {
  const std::string text = R"(
    x = input f32[n,3,height,width]; w0 = random f32[48,3,3,3]; w1 = random f32[48,1,3,3]
    w2 = random f32[48,48,3,3] scale=0.05; w3 = random f32[2,48,1,1]; twice = const f32[4] [1,1,2,2]
    a = Conv(x, w0) pads=[1,1,1,1]; b = Relu(a); c = Conv(b, w1) group=48 pads=[2,2,2,2] dilations=[2,2]
    d = Conv(c, w2) pads=[1,1,1,1]; e = Add(d, b); f = MaxPool(e) kernel_shape=[3,3] strides=[2,2]
    g = Resize(f, _, twice) mode="linear"; y = Conv(g, w3); output y f32
  )";
  const Tensor x = normal_tensor({2, 3, 301, 90}, 1);
  const size_t map_bytes = x.size() / 3 * 48;
  const Tensor samples = normal_tensor({1, 3, 20, 20}, 2);
  for (const Model& model : {parse_text(text), with_int8_maps(text, samples, {2, "F(4,3)"})}) {
    // A map that is an output is stored whole.
    Model whole = model;
    for (const Node& node : model.graph.nodes) {
      if (node.is("QuantizeLinear") || (model.graph.nodes.size() < 9 && node.outputs[0] != "y"))
        whole.graph.outputs.push_back({node.outputs[0]});
    }
    const Tensor wanted = answer(*program_of(whole), {x});
    const auto program = program_of(model);
    EXPECT_EQ(answer(*program, {x}), wanted);
    EXPECT_LT(program->arena_bytes(), 2 * map_bytes);
    for (const size_t threads : {2, 3}) EXPECT_EQ(answer(*program, {x}, threads), wanted);
  }
}

TEST(Maps, RoundTiesAsOnnxDoesWithAnyZero) {
  const Tensor x = Tensor::of<float>({7}, {-900, -1.5, -0.5, 0.5, 1.5, 2.5, 1e20});
  for (const int zero : {0, 1, 127, 128, 255}) {
    const Model model =
        parse_text(strf("x = input f32[7]; one = const f32[] 1; zero = const u8[] {}\n"
                        "y = QuantizeLinear(x, one, zero); output y u8[7]",
                        zero));
    EXPECT_EQ(answer(*program_of(model), {x}).to_ints(), in_onnxruntime(model, x).to_ints());
  }
}

TEST(Maps, NameTheLayerThatAnImageDoesNotFit) {
  const auto program = program_of(parse_text(
      "x = input f32[n,c,h,w]; k = random f32[4,3,5,5]; y = Conv(x, k) @stem; output y"));
  const auto run = [&](const Shape& shape) { return answer(*program, {normal_tensor(shape, 1)}); };
  EXPECT_THAT([&] { run({1, 3, 4, 9}); },
              throws<RuntimeFailure>("Conv 'stem': a window of 5 does not fit in 4 pixels."));
  EXPECT_THAT([&] { run({1, 4, 9, 9}); },
              throws<RuntimeFailure>("the map has 4 channels, and the filters need 3."));
  EXPECT_EQ(run({0, 3, 9, 9}).shape(), (Shape{0, 4, 5, 5}));
}

TEST(Maps, PassThroughOperatorsThatTheEngineLacks) {
  const std::string text = R"(
    x = input f32[n,9,9,3]; k = random f32[4,3,3,3]; l = random f32[4,4,3,3]; g = random f32[4]
    t = Transpose(x) perm=[0,3,1,2]; u = Elu(t) @twice
    a = Conv(u, k); b = Softplus(a); c = Conv(b, l); d = InstanceNormalization(c, g, g)
    e = Conv(d, l); f = MaxPool(e) kernel_shape=[2,2] dilations=[2,1]; y = Elu(f); output y f32, u f32
  )";
  ScratchFolder scratch;
  const Tensor x = normal_tensor({2, 9, 9, 3}, 1);
  const auto runtime = make_runtime(kEngine);
  const fs::path file = write_model(scratch, text);
  EXPECT_LT(relative_error(runtime->prepare(file, {})->run({{"x", x}}).at("y"),
                           in_onnxruntime(parse_text(text), x)),
            1e-5);
  EXPECT_EQ(std::ranges::count(runtime->kernels(file, {}, {{"x", x}}, 0), "Conv", &Kernel::type),
            3);
}

// An int8 convolution of 3 × 3 that reads its input's bytes, after a trip through a file.
Model int8_convolution(const Tensor& weights, int zero, const std::string& pads,
                       std::string_view method) {
  Model model = parse_text(strf(
      "x = input u8[n,c,h,w]; k = const i8[] 0; one = const f32[] 1; zero = const u8[] {}\n"
      "a = DequantizeLinear(x, one, zero); b = DequantizeLinear(k, one); y = Conv(a, b) pads={}\n"
      "output y f32",
      zero, pads));
  model.graph.constants["k"] = weights;
  model.graph.nodes.back().method = method;
  ScratchFolder scratch;
  return read_onnx(write_onnx(model, scratch.new_path(".onnx")).front());
}

// Uniform from `least` to `most`, or at one of those two.
Tensor random_integers(const Shape& shape, DType dtype, int least, int most, bool extreme,
                       Random& random) {
  std::vector<float> values(element_count(shape));
  for (float& value : values) {
    const auto step = static_cast<int>(extreme ? random.below(2) * (most - least)
                                               : random.below(most - least + 1));
    value = static_cast<float>(least + step);
  }
  return Tensor::of(shape, values).cast(dtype);
}

TEST(Winograd, ExactMethodsGiveTheDirectBitsAndRoundedOnesComeClose) {
  constexpr int kCases = 24;
  Random random(3);
  std::map<size_t, double> mean_errors;  // by side
  for (int i = 0; i < kCases; ++i) {
    const int64_t inputs = one_of(random, {16, 17, 40, 130});
    const Tensor weights = random_integers({one_of(random, {16, 21, 70}), inputs, 3, 3}, DType::i8,
                                           -128, 127, i % 2 == 0, random);
    const Tensor x = random_integers(
        {one_of(random, {1, 2}), inputs, one_of(random, {3, 7, 12}), one_of(random, {3, 6, 37})},
        DType::u8, 0, 255, i % 2 == 0, random);
    const auto zero = static_cast<int>(one_of(random, {0, 77, 255}));
    const std::string pads = i % 3 == 0 ? "[0,2,0,1]" : "[1,1,1,1]";
    const Tensor wanted = answer(*program_of(int8_convolution(weights, zero, pads, "")), {x});
    for (const WinogradMethod& method : kWinogradMethods) {
      const auto program = program_of(int8_convolution(weights, zero, pads, method.name),
                                      i < 2 ? kernel_sets().front() : best_kernel_set());
      const Tensor got = answer(*program, {x}, 1 + i % 3);
      EXPECT_TRUE(i >= 2 || steps_of(*program, strf("Conv {}", method.name)) == 1);
      if (method.is_exact) {
        EXPECT_EQ(got, wanted) << method.name << " in case " << i;
      } else {
        EXPECT_LT(relative_error(got, wanted), 0.2) << method.name << " in case " << i;
        mean_errors[method.side] += relative_error(got, wanted) / kCases;
      }
    }
  }
  EXPECT_THAT(mean_errors[2], testing::AllOf(testing::Gt(0.005), testing::Lt(0.025)));
  EXPECT_THAT(mean_errors[4], testing::AllOf(testing::Gt(mean_errors[2]), testing::Lt(0.07)));
}

// 64 times 255 × 128 × 9 × 114 is just under 2^31.
TEST(Winograd, IsLeftOutWhereItsSumsCouldWrapForGood) {
  for (const int64_t inputs : {114, 115}) {
    const Shape shape = {16, inputs, 3, 3};
    const Tensor weights = Tensor::of(shape, std::vector<int8_t>(element_count(shape), -128));
    const auto program =
        program_of(int8_convolution(weights, 0, "[0,0,0,0]", "F(4,3)"), kernel_sets().front());
    EXPECT_EQ(steps_of(*program, "Conv F(4,3)"), inputs == 114 ? 1 : 0);
    const Tensor x = Tensor::of({1, inputs, 6, 6}, std::vector<uint8_t>(inputs * 36, 255));
    EXPECT_THAT(answer(*program, {x}).to_floats(),
                testing::Each(static_cast<float>(-255 * 128 * 9 * inputs)));
  }
}

}  // namespace
}  // namespace burnish::engine
