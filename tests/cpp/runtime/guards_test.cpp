#include "burnish/runtime/guards.h"

#include <climits>

#include "burnish/backends/backends.h"
#include "burnish/backends/openvino/narrowing.h"
#include "burnish/backends/openvino/precision.h"
#include "burnish/base/error.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using Integers = std::vector<int64_t>;

struct Guards : testing::Test {
  std::unique_ptr<Session> open(const std::string& runtime, const Model& model) {
    return make_runtime(runtime)->prepare(write_onnx(model, scratch.new_path(".onnx"))[0], {});
  }

  // OpenVINO answers `safe` as ONNX Runtime does, also after it has refused each of the others.
  void expect_alarms(const std::string& text, const Integers& safe,
                     const std::vector<Integers>& unsafe) {
    SCOPED_TRACE(text);
    const Model model = parse_text(text);
    const auto call = [&](const Integers& values) {
      const Tensor tensor = Tensor::of({std::ssize(values)}, values);
      return TensorMap{{"x", tensor.cast(model.graph.inputs[0].dtype)}};
    };
    const auto session = open("openvino", model);
    for (const Integers& values : unsafe)
      EXPECT_THAT([&] { session->run(call(values)); }, throws<RuntimeFailure>("24 bits"));
    EXPECT_EQ(session->run(call(safe)), open("onnxruntime", model)->run(call(safe)));
  }

  ScratchFolder scratch;
};

TEST_F(Guards, OpenVinoRefusesIntegersThatItWouldNarrow) {
  const int64_t wraps_to_five = (int64_t{1} << 40) + 5;
  expect_alarms("x = input i64[n]; m = const i64[] 1009; y = Mod(x, m); output y i64[n]",
                {-5, 0, (1 << 24) - 1}, {{1, wraps_to_five}, {-wraps_to_five}, {(1 << 24) + 1}});
  expect_alarms("x = input i32[n]; m = const i32[] 3; y = Div(x, m); output y i32[n]", {7, -7},
                {{(1 << 30) + 3}});
  expect_alarms("x = input u64[n]; y = Identity(x); output y u64[n]", {7}, {{wraps_to_five}});
  expect_alarms("x = input u32[n]; y = Identity(x); output y u32[n]", {7}, {{UINT_MAX}});
  expect_alarms("x = input i64[n]; k = const i64[] 65536; y = Mul(x, k); output y i64[n]",
                {-3, 200}, {{65536}});
  expect_alarms("x = input i64[n]; y = ReduceProd(x) keepdims=0; output y i64[]", {3, 4},
                {{65536, 65536}});
  expect_alarms("x = input f32[n]; y = Cast(x) to=7; output y i64[n]", {3}, {{wraps_to_five}});
  expect_alarms(R"(x = input i64[n]; zero = const i64[] 0; far = const i64[] 1099511627776
                   negative = Less(x, zero); y = Where(negative, far, x); output y i64[n])",
                {3}, {{-1}});
}

TEST_F(Guards, OpenVinoRefusesIndicesThatAreOutOfRange) {
  for (const char* op : {"Gather", "GatherElements"}) {
    expect_alarms(
        "x = input i64[n]; t = random f32[4]; y = " + std::string(op) + "(t, x); output y f32[n]",
        {-4, 3}, {{4}, {0, -5}, {16000000}});
  }
  expect_alarms("x = input i64[2]; t = random f32[2,3,1]; y = GatherND(t, x); output y f32[1]",
                {1, 2}, {{2, 1}, {0, 16000000}});
  expect_alarms(R"(x = input f32[n]; t = random f32[3]; zero = const i64[] 0; one = const i64[] 1
                   length = Size(x); positions = Range(zero, length, one)
                   y = Gather(t, positions); output y f32[n])",
                {1, 1, 1}, {{1, 1, 1, 1}});
  expect_alarms("x = input f32[n]; at = const i64[] 2; y = Gather(x, at); output y f32[]",
                {1, 2, 3}, {{1, 2}});
}

TEST_F(Guards, OpenVinoRefusesModelsThatItAlwaysNarrows) {
  for (const char* text :
       {"x = input f64[n]; t = const f64[] 1.7e9; y = Sub(x, t); output y f64[n]",
        "x = input f32[n]; d = Cast(x) to=11; y = Mul(d, d); output y f64[n]"}) {
    EXPECT_THAT([&] { open("openvino", parse_text(text)); }, throws<RuntimeFailure>("float64"));
  }
}

TEST_F(Guards, OpenVinoIsLeftAloneWhereNothingIsNarrowed) {
  Model model = parse_text(R"(
    x = input i64[n]; time = input f64[n]; start = const i64[1] 1; end = const i64[1] 9223372036854775807
    a = Cast(x) to=1; b = Cast(time) to=1; c = Add(a, b); y = Slice(c, start, end); output y f32[m])");
  EXPECT_FALSE(openvino::add_narrowing_alarm(model));
}

TEST_F(Guards, SizesOutsideTheRangeFailInEveryRuntime) {
  for (const char* text :
       {"x = input f32[b,n]; y = Relu(x); z = Neg(y); output y f32[b,n], z f32[b,n]",
        "x = input f32[b,n]; y = Greater(x, x); output y bool[b,n]"}) {
    const Model plain = parse_text(text);
    Model guarded = plain;
    fail_on_alarm(guarded,
                  add_size_alarm(guarded, {{"x", {{1, 2}, {1, 3}, {INT_MAX, 4}}}}).value());
    const auto call = [](int64_t rows, int64_t length) {
      return TensorMap{{"x", Tensor::of({rows, length}, std::vector<float>(rows * length, 2))}};
    };
    for (const std::string& runtime : runtime_names()) {
      const auto session = open(runtime, guarded);
      for (const int64_t length : {1, 5, 5}) {
        EXPECT_THAT([&] { session->run(call(1, length)); },
                    throws<RuntimeFailure>("verified only with axis 1 of 'x' from 2 to 4"));
        for (const TensorMap& inside : {call(9, 2), call(1, 4)})
          EXPECT_EQ(session->run(inside), open("onnxruntime", plain)->run(inside));
      }
    }
  }
}

TEST_F(Guards, AnAlarmCanSpoilEveryOutputInstead) {
  Model model = parse_text("x = input f32[n]; y = Relu(x); z = Neg(y); output y f32[n], z f32[n]");
  spoil_on_alarm(model, add_size_alarm(model, {{"x", {{1}, {1}, {1}}}}).value());
  const auto session = open("openvino", model);
  for (const auto& [name, output] : session->run({{"x", Tensor::of<float>({2}, {3, 4})}}))
    EXPECT_THAT(output.to_floats(), testing::Each(testing::IsNan()));
  EXPECT_EQ(session->run({{"x", Tensor::of<float>({1}, {3})}}).at("z").to_floats()[0], -3);
}

TEST_F(Guards, AFailedCallNeverGivesTheLastCallsAnswer) {
  const Model model =
      parse_text("x = input f32[n]; t = random f32[3]; y = Add(x, t); output y f32[n]");
  for (const std::string& runtime : runtime_names()) {
    const auto session = open(runtime, model);
    session->run({{"x", Tensor::of<float>({3}, {1, 2, 3})}});
    EXPECT_THROW(session->run({{"x", Tensor::of<float>({2}, {1, 2})}}), RuntimeFailure);
  }
}

TEST_F(Guards, AFloat32ModelFailsInANarrowerPrecision) {
  Model model = parse_text("x = input f32[2]; y = Relu(x); output y f32[2]");
  fail_on_alarm(model, openvino::add_float32_alarm(model).value());
  const fs::path file = write_onnx(model, scratch.new_path(".onnx"))[0];
  const TensorMap call = {{"x", Tensor::of<float>({2}, {3, 4})}};
  const auto runtime = make_runtime("openvino");
  EXPECT_EQ(runtime->prepare(file, {})->run(call).at("y"), call.at("x"));
  EXPECT_THAT(
      runtime->kernels(file, {}, call, 0),
      testing::Contains(testing::Field(&Kernel::type, testing::HasSubstr("FullyConnected"))));

  // As a processor with bf16 would hold the product's weights.
  for (auto& [name, tensor] : model.graph.constants) {
    if (tensor.dtype() == DType::f32) tensor = tensor.cast(DType::bf16).cast(DType::f32);
  }
  EXPECT_THAT([&] { open("openvino", model)->run(call); },
              throws<RuntimeFailure>("INFERENCE_PRECISION_HINT"));
}

}  // namespace
}  // namespace burnish
