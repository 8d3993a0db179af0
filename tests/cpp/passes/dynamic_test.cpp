// In int8, a sample's answer does not depend on the rest of its batch.

#include <gmock/gmock.h>

#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/cost/cost.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/measure/profile.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/quantize/quantize.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

constexpr const char* kTwoLayers = R"(
  x = input f32[n,t,24]; w = random f32[24,32] scale=0.2; b = random f32[32]
  v = random f32[32,8] scale=0.2; c = random f32[8]
  p = MatMul(x, w); s = Add(p, b); r = Relu(s); q = MatMul(r, v); y = Add(q, c); output y f32
)";

constexpr const char* kTwoWayLstm = R"(
  x = input f32[n,t,24]; w = random f32[2,64,24] scale=0.2; r = random f32[2,64,16] scale=0.2
  b = random f32[2,128] scale=0.2; steps = Transpose(x) perm=[1,0,2]
  all, h = LSTM(steps, w, r, b) hidden_size=16 direction="bidirectional"
  y = Transpose(all) perm=[2,0,1,3]; output y f32, h f32
)";

class Neighbours : public testing::Test {
 protected:
  Model in_int8(const Model& model, Precision precision = Precision::dynamic_int8) {
    const ValueShapes shapes = observed_shapes(model, rig.evaluator());
    const std::vector<Layer> layers = find_layers(model.graph, shapes);
    return Quantizer(model, layers, calibrate(model, layers, shapes, rig.evaluator(), 1))
        .quantize({std::vector(layers.size(), precision), RangeRule::extremes});
  }

  fs::path stored(const Model& model) {
    return write_onnx(model, scratch.new_path(".onnx")).front();
  }

  // The second of three samples holds the number once.
  void expect_kept_apart(const Model& model, const Settings& settings,
                         const std::string& runtime = "onnxruntime") {
    const auto session = make_runtime(runtime)->prepare(stored(model), settings);
    const Tensor usual = normal_tensor({3, 6, 24}, 7);
    const auto answer = [&](const Tensor& x) { return session->run({{"x", x}}).at("y"); };
    for (const float number : {1e6F, INFINITY, -INFINITY, NAN}) {
      std::vector<float> values = usual.to_floats();
      values[6 * 24 + 5] = number;
      const Tensor y = answer(Tensor::of(usual.shape(), values));
      for (const int64_t sample : {0, 2}) {
        EXPECT_LT(relative_error(y.rows(sample, 1), answer(usual.rows(sample, 1))), 1e-6) << number;
      }
      EXPECT_EQ(std::isnan(y.rows(1, 1).to_floats().front()), !std::isfinite(number)) << number;
    }
  }

  ScratchFolder scratch;
  Rig rig{normal_calls({2, 6, 24})};
};

TEST_F(Neighbours, DoNotMatterToDynamicInt8) {
  for (const char* text : {kTwoLayers, kTwoWayLstm}) {
    const Model model = parse_text(text);
    const Model int8 = in_int8(model);
    EXPECT_LT(rig.error(int8, model), 0.03);
    for (const bool optimize : {true, false})
      expect_kept_apart(int8, {.threads = 1, .optimize = optimize});
  }
}

TEST_F(Neighbours, StaticInt8GivesNanForASampleThatIsNotFinite) {
  const std::string convolution = R"(
    x = input f32[n,6,24]; w = random f32[8,6,3]; v = random f32[8,4]
    c = Conv(x, w); r = Relu(c); m = ReduceMean(r) axes=[2] keepdims=0; y = MatMul(m, v); output y f32
  )";
  for (const std::string& text : {std::string(kTwoLayers), convolution}) {
    for (const std::string& runtime : runtime_names())
      expect_kept_apart(in_int8(parse_text(text), Precision::static_int8), {.threads = 1}, runtime);
  }
}

TEST_F(Neighbours, StaticInt8KeepsSamplesApartOnTheSecondAxis) {
  const Model int8 = in_int8(parse_text(kTwoLayers), Precision::static_int8);
  std::vector<float> values = normal_tensor({2, 3, 24}, 7).to_floats();
  values[24 + 5] = NAN;
  const auto session = make_runtime("onnxruntime")->prepare(stored(int8), {.threads = 1});
  const std::vector<float> y =
      session->run({{"x", Tensor::of({2, 3, 24}, values)}}).at("y").to_floats();
  for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isnan(y[i]), i / 8 == 1) << i;
}

TEST_F(Neighbours, StaticInt8TakesTheNanThatAModelFillsIn) {
  const Model model = parse_text(R"(
    x = input f32[n,t,24]; w = random f32[24,8]; zero = const f32[] 0
    missing = IsNaN(x); filled = Where(missing, zero, x); y = MatMul(filled, w); output y f32
  )");
  std::vector<float> values = rig.evaluator().call(0).at("x").to_floats();
  values[3] = NAN;
  EXPECT_LT(rig.error(in_int8(model, Precision::static_int8), model,
                      {{{"x", Tensor::of({2, 6, 24}, values)}}}),
            0.03);
}

TEST_F(Neighbours, StaticInt8TakesARankThatChangesWithTheBatch) {
  const Model model = parse_text(R"(
    x = input f32[n,t,24]; w = random f32[24,8]; s = Squeeze(x); y = MatMul(s, w); output y f32
  )");
  EXPECT_LT(rig.error(in_int8(model, Precision::static_int8), model,
                      {{{"x", rig.evaluator().call(0).at("x").rows(0, 1)}}}),
            0.03);
}

TEST_F(Neighbours, RowsOfZerosAndEmptyBatchesAreTaken) {
  const Model model = parse_text(kTwoLayers);
  const std::vector<TensorMap> calls = {{{"x", Tensor::of({1, 2, 24}, std::vector<float>(48))}},
                                        {{"x", Tensor::of({0, 2, 24}, std::vector<float>())}}};
  EXPECT_LT(rig.error(in_int8(model), model, calls), 0.03);
}

TEST_F(Neighbours, AnLstmKeepsItsLengthsAndFirstState) {
  const Model model = parse_text(R"(
    x = input f32[n,t,24]; w = random f32[1,96,24] scale=0.2; r = random f32[1,96,24] scale=0.2
    lengths = const i32[2] [6,3]; steps = Transpose(x) perm=[1,0,2]; first = const i64[1] [0]
    one = Gather(steps, first); state = Tanh(one)
    _, y, c = LSTM(steps, w, r, _, lengths, state, one) hidden_size=24; output y f32, c f32
  )");
  std::vector<float> values = normal_tensor({2, 6, 24}, 1).to_floats();
  values.back() = NAN;
  EXPECT_LT(rig.error(in_int8(model), model, {{{"x", Tensor::of({2, 6, 24}, values)}}}), 0.03);
}

TEST_F(Neighbours, TheCostAndTheProfileCountDynamicInt8) {
  for (const char* text : {kTwoLayers, kTwoWayLstm}) {
    const Model model = parse_text(text);
    const Model int8 = in_int8(model);
    const ModelCost before = cost_of(model, {{"x", {2, 6, 24}}}, rig.evaluator(), 2);
    const ModelCost after = cost_of(int8, {{"x", {2, 6, 24}}}, rig.evaluator(), 2);
    EXPECT_EQ(after.multiplications, before.multiplications);
    EXPECT_EQ(after.parameters, before.parameters);
    EXPECT_THAT(after.uncounted, testing::IsEmpty());

    const ModelProfile profile =
        profile_model(*make_runtime("onnxruntime"), stored(int8), {.threads = 1},
                      {rig.evaluator().call(0), 2, 0}, rig.evaluator());
    for (const LayerProfile& layer : std::span(profile.layers).first(before.layers.size())) {
      EXPECT_EQ(layer.arithmetic, "int8");
      EXPECT_EQ(layer.left_bits, 8);
      EXPECT_THAT(layer.kernel, testing::AnyOf("MatMulIntegerToFloat", "Scan"));
    }
  }
}

}  // namespace
}  // namespace burnish
