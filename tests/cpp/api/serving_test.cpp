// Calls that a variant was not verified for, in a package and in its exports.

#include <climits>
#include <nlohmann/json.hpp>

#include "burnish/api/package.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

using testing::HasSubstr;

constexpr const char* kDoubled = "x = input f32[batch,n]; y = Add(x, x); output y f32[batch,n]";
constexpr const char* kNearlyDoubled =
    "x = input f32[batch,n]; k = const f32[] 2.015625; y = Mul(x, k); output y f32[batch,n]";
constexpr const char* kDoubledByOneRange = R"(
  x = input f32[batch,n]
  q, scale, zero = DynamicQuantizeLinear(x)
  r = DequantizeLinear(q, scale, zero)
  y = Add(r, r)
  output y f32[batch,n]
)";

TensorMap ones_of(int64_t rows, int64_t length) {
  return {{"x", Tensor::of({rows, length}, std::vector<float>(rows * length, 1))}};
}

struct Serving : testing::Test {
  // The winner is lossy.
  Package make(const char* lossless, const char* winner,
               const std::map<std::string, ShapeRange>& ranges = {}) {
    const Graph graph = parse_text(lossless).graph;
    result.inputs = graph.inputs;
    result.outputs = graph.outputs;
    result.candidates[0].files = write_onnx(parse_text(lossless), scratch.new_path(".onnx"));
    result.candidates[1].files = write_onnx(parse_text(winner), scratch.new_path(".onnx"));
    result.candidates[1].runtime = winners_runtime;
    result.candidates[1].settings = {.shape_ranges = ranges};
    result.shipped = {{1, result.inputs}, {0, result.inputs}};
    result.batches_checked = {1, 4};
    return make_package(result, {}, host);
  }

  std::unique_ptr<Session> stock(const fs::path& file) {
    return make_runtime("onnxruntime")->prepare(out / file, {});
  }

  ScratchFolder scratch;
  Result result = small_result(scratch.path());
  fs::path out = scratch.path() / "out";
  std::string winners_runtime = "onnxruntime";
  std::vector<std::string> warnings;
  Host host{.warn = [this](const std::string& warning) { warnings.push_back(warning); }};
};

TEST_F(Serving, OtherSizesGoToTheLosslessVariantOrFailInAnExport) {
  const Package package = make(kDoubled, kNearlyDoubled, {{"x", {{1, 1}, {1, 8}, {INT_MAX, 16}}}});
  EXPECT_EQ(package.run(ones_of(3, 16)).at("y").to_floats()[0], 2.015625);
  EXPECT_EQ(package.run(ones_of(1, 17)).at("y").to_floats()[0], 2);
  EXPECT_EQ(run_variant(package, 0, ones_of(1, 17)).at("y").to_floats()[0], 2);

  EXPECT_THAT(export_package(package, out, {.to = "onnx"}).summary,
              HasSubstr("axis 1 of 'x' from 1 to 16"));
  EXPECT_THAT(read_file(out / "settings.json"), HasSubstr("shape_ranges"));
  EXPECT_EQ(stock("model.onnx")->run(ones_of(3, 16)), package.run(ones_of(3, 16)));
  EXPECT_THAT([&] { stock("model.onnx")->run(ones_of(1, 17)); }, throws<RuntimeFailure>("1 to 16"));
}

TEST_F(Serving, OneRangeForAWholeCallServesOnlySingleSamples) {
  const Package package = make(kDoubled, kDoubledByOneRange);
  const TensorMap pair = {{"x", Tensor::of<float>({2, 1}, {1, 1e6})}};
  EXPECT_EQ(variant_for(package.state(), ones_of(1, 8)), 0);
  EXPECT_EQ(package.run(pair).at("y").to_floats()[0], 2);

  EXPECT_THAT(export_package(package, out, {.to = "onnx"}).summary, HasSubstr("rest of its batch"));
  EXPECT_EQ(stock("model.onnx")->run(pair), package.run(pair));

  ExportOptions triton{.to = "triton", .name = "net", .max_batch = 1};
  export_package(package, out, triton);
  EXPECT_THAT([&] { stock("net/1/model.onnx")->run(pair); }, throws<RuntimeFailure>("from 1 to 1"));
  replace_in_file(out / "net/config.pbtxt", "max_batch_size: 1", "max_batch_size: 8");
  EXPECT_THAT([&] { export_package(package, out, triton); },
              throws<InputError>("allows batches of 8", "max_batch_size"));
}

TEST_F(Serving, OneRangeServesOnlySingleSamplesInOpenVinoToo) {
  winners_runtime = "openvino";
  const Package package = make(kDoubled, kDoubledByOneRange);
  EXPECT_EQ(variant_for(package.state(), ones_of(2, 8)), 1);
}

TEST_F(Serving, WhatOpenVinoRefusesGoesToOnnxRuntime) {
  result.candidates[0].runtime = "openvino";
  const auto on_openvino = [&](const char* text) {
    const Model model = parse_text(text);
    result.inputs = model.graph.inputs;
    result.outputs = model.graph.outputs;
    result.candidates[0].files = write_onnx(model, scratch.new_path(".onnx"));
    result.shipped = {{0, result.inputs}};
    return make_package(result, {}, host);
  };
  const Package hash =
      on_openvino("x = input i64[]; m = const i64[] 1009; y = Mod(x, m); output y i64[]");
  for (const int64_t id : {int64_t{2000}, int64_t{1} << 40, int64_t{7}})
    EXPECT_EQ(hash.run({{"x", Tensor::scalar(id)}}).at("y"), Tensor::scalar(id % 1009));

  const Package clock =
      on_openvino("x = input f64[]; t = const f64[] 1.7e9; y = Sub(x, t); output y f64[]");
  for (const double seconds : {0.5, 3.0})
    EXPECT_EQ(clock.run({{"x", Tensor::scalar(1.7e9 + seconds)}}).at("y"), Tensor::scalar(seconds));

  const Package table =
      on_openvino("x = input i64[]; t = random f32[4]; y = Gather(t, x); output y f32[]");
  EXPECT_THAT([&] { table.run({{"x", Tensor::scalar<int64_t>(4)}}); },
              throws<RuntimeFailure>("onnxruntime", "out of data bounds"));
}

TEST_F(Serving, TheLastVariantIsCheckedOnAnotherMachine) {
  save_package(read_package(format_1_package()), out);
  edit_manifest(out, [](Manifest& manifest) {
    // It stands for any fault of the optimized session: the timed shape is refused.
    manifest.components[0].variants[1].settings.fixed_shapes = {{"x", {2, 8}}};
  });
  const Package package = load(out, {}, host);
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("in onnxruntime without rewrites")));
  EXPECT_EQ(package.run(ones_of(3, 8)).at("y").shape(), (Shape{3, 4}));
}

TEST_F(Serving, AnInexactExportMayEndAPackage) {
  result.inexact_export = true;
  result.candidates[0].lossless = false;
  make(kDoubled, kNearlyDoubled).save(out);
  EXPECT_FALSE(load(out, {}, host).state().variants.back().lossless);
}

TEST_F(Serving, AnExportAsksForNoLaterIrVersionThanItNeeds) {
  Model model = read_onnx(result.candidates[0].files[0]);
  model.ir_version = 11;
  model.opsets[""] = 17;
  result.candidates[0].files = write_onnx(model, scratch.new_path(".onnx"));
  export_package(make_package(result, {}, host), out, {.to = "onnx"});
  EXPECT_EQ(read_onnx(out / "model.onnx").ir_version, 8);
}

}  // namespace
}  // namespace burnish
