#include "burnish/measure/profile.h"

#include <gmock/gmock.h>

#include <numeric>

#include "burnish/backends/backends.h"
#include "burnish/measure/changes.h"
#include "burnish/measure/latency.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::Field;

class ProfileIn : public testing::TestWithParam<std::string> {
 protected:
  ModelProfile profile(const std::string& text, const Shape& shape) {
    return profile_model(*make_runtime(GetParam()), write_model(scratch, text), {},
                         {{{"x", normal_tensor(shape, 1)}}, static_cast<size_t>(shape[0]), 0},
                         *real_evaluator());
  }

  ScratchFolder scratch;
};

INSTANTIATE_TEST_SUITE_P(Runtimes, ProfileIn, testing::ValuesIn(runtime_names()));

TEST_P(ProfileIn, EachProductGetsItsKernelWhateverTheRuntimeFusesOrRenames) {
  const ModelProfile result = profile(R"(
    x = input f32[n,16,32,32]
    w1 = random f32[32,16,3,3]; w2 = random f32[32,32,1,1]; w3 = random f32[32,8]
    a = Conv(x, w1) pads=[1,1,1,1] @conv
    r = Relu(a)
    b = Conv(r, w2) @conv_1
    s = Add(b, r)
    p = Softmax(s) axis=3
    y = MatMul(p, w3)
    output y f32[n,32,32,8]
  )",
                                      {2, 16, 32, 32});
  const auto products = std::span(result.layers).first(3);
  EXPECT_THAT(products, ElementsAre(Field(&LayerProfile::multiplications, 2 * 1024 * 32 * 144),
                                    Field(&LayerProfile::multiplications, 2 * 1024 * 32 * 32),
                                    Field(&LayerProfile::name, "y")));
  EXPECT_THAT(products[0].kernel, testing::StartsWith("Conv"));
  EXPECT_THAT(products[1].kernel, testing::StartsWith("Conv"));
  EXPECT_THAT(products[2].kernel, testing::ContainsRegex("MatMul|FullyConnected"));
  double sum = 0;
  for (const LayerProfile& layer : result.layers) sum += layer.seconds.value_or(0);
  EXPECT_NEAR(sum, result.seconds, 1e-9);
  EXPECT_GT(result.layers.size(), 3);
}

TEST_P(ProfileIn, ASizeThatDependsOnTheValuesIsThatOfTheCall) {
  const ModelProfile result = profile(R"(
    x = input f32[1,64,32]; w = random f32[32,48]
    top = ReduceMax(x) keepdims=0; none = const f32[] 0; positive = Greater(top, none)
    one = Cast(positive) to=7; forty = const i64[1] [40]; end = Mul(one, forty)
    start = const i64[1] [0]; axis = const i64[1] [1]; kept = Slice(x, start, end, axis)
    y = MatMul(kept, w) @product
    output y f32
  )",
                                      {1, 64, 32});
  EXPECT_THAT(result.uncounted, testing::IsEmpty());
  EXPECT_EQ(result.layers.at(0).name, "product");
  EXPECT_EQ(result.layers.at(0).multiplications, 40 * 32 * 48);
}

TEST_P(ProfileIn, TheArithmeticIsTheKernelsOwn) {
  if (!traits_of(GetParam()).has_static_int8) GTEST_SKIP() << "it has no static int8";
  const ModelProfile result = profile(R"(
    x = input f32[1,16,16,16]
    step = const f32[] 0.1; zero = const u8[] 128; none = const i8[] 0
    bytes = const i8[16,16,3,3] 1; w2 = random f32[16,16,3,3]
    w = DequantizeLinear(bytes, step, none)
    q = QuantizeLinear(x, step, zero); d = DequantizeLinear(q, step, zero)
    a = Conv(d, w)
    qa = QuantizeLinear(a, step, zero); da = DequantizeLinear(qa, step, zero)
    y = Conv(da, w2)
    output y f32[1,16,12,12]
  )",
                                      {1, 16, 16, 16});
  EXPECT_EQ(result.layers.at(0).arithmetic, "int8");
  EXPECT_EQ(result.layers.at(1).arithmetic, "f32");
}

TEST(Profile, TheFloorIsEachLayersWorkAtItsOwnCeiling) {
  ModelProfile profile{.layers = {{.multiplications = 100, .arithmetic = "f32"},
                                  {.multiplications = 400, .arithmetic = "int8"},
                                  {.name = "Softmax"}},
                       .ceilings = {{"f32", 50}}};
  EXPECT_EQ(profile.ceiling_seconds(), std::nullopt);
  profile.ceilings["int8"] = 400;
  EXPECT_EQ(profile.ceiling_seconds(), 3);
}

TEST(Ceilings, APrecisionThatNoRuntimeHasGetsNone) {
  Ceilings ceilings({make_runtime("onnxruntime")}, 1);
  EXPECT_EQ(ceilings.rate("bf16"), std::nullopt);
  EXPECT_GT(ceilings.rate("int8"), 0);
}

TEST(Latency, APercentileNeedsACallBeyondIt) {
  std::vector<double> seconds(100);
  std::iota(seconds.rbegin(), seconds.rend(), 1);
  const Latency many = latency_of(4, seconds);
  EXPECT_EQ(many.p50, 50);
  EXPECT_EQ(many.p90, 90);
  EXPECT_EQ(many.p99, 99);
  EXPECT_DOUBLE_EQ(many.samples_per_second, 400.0 / 5050);
  const Latency few = latency_of(1, {3, 1, 2});
  EXPECT_EQ(few.p50, 2);
  EXPECT_EQ(few.p90, std::nullopt);
}

TEST(MostChanged, AChangedAnswerComesBeforeALargerError) {
  const Metric metric{.name = "top1", .scores = Scores{.output = "y", .axis = 1}};
  const TensorMap expected = {{"y", Tensor::of<float>({3, 2}, {4, 3, 4, 3, 4, 3})}};
  const TensorMap outputs = {{"y", Tensor::of<float>({3, 2}, {9, 3, 4, 3, 4, 4.5})}};
  std::vector<SampleChange> list;
  const Dataset data(samples_of(expected), {{"y", DType::f32}});
  keep_most_changed(list, outputs, expected, {{7, 8, 9}, 3}, metric, data);
  ASSERT_THAT(list, ElementsAre(Field(&SampleChange::sample, 9), Field(&SampleChange::sample, 7)));
  EXPECT_TRUE(list[0].other_answer);
  EXPECT_FALSE(list[1].other_answer);
  EXPECT_DOUBLE_EQ(list[1].change, 1);
}

}  // namespace
}  // namespace burnish
