// Packages whose winner is the engine's, and their exports through ONNX Runtime's C interface.

#include "burnish/api/package.h"
#include "burnish/backends/engine/standalone.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

constexpr const char* kProduct = R"(
  x = input f32[batch,8]
  w = const f32[8,4] 0
  y = MatMul(x, w)
)";

struct EngineExport : testing::Test {
  // The winner is verified for batches of up to 4. Both variants have the same model.
  Package make(const std::string& ending, bool lossless = true) {
    Model model = parse_text(kProduct + ending);
    model.graph.constants["w"] = normal_tensor({8, 4}, 1);
    result.inputs = model.graph.inputs;
    result.outputs = model.graph.outputs;
    result.candidates[0].files = write_onnx(model, scratch.new_path(".onnx"));
    model.graph.name = "winner";
    Candidate& winner = result.candidates[1];
    winner.files = write_onnx(model, scratch.new_path(".onnx"));
    winner.runtime = kEngine;
    winner.lossless = lossless;
    winner.settings = {.shape_ranges = {{"x", {{1, 8}, {1, 8}, {4, 8}}}}};
    result.shipped = {{1, result.inputs}, {0, result.inputs}};
    result.batches_checked = {1, 4};
    return make_package(result, {}, host);
  }

  static TensorMap rows(int64_t count) { return {{"x", normal_tensor({count, 8}, 2)}}; }

  ScratchFolder scratch;
  Result result = small_result(scratch.path());
  fs::path out = scratch.path() / "out";
  std::vector<std::string> warnings;
  Host host{.warn = [this](const std::string& warning) { warnings.push_back(warning); }};
};

TEST_F(EngineExport, AnswersAsThePackageAndRefusesOtherSizes) {
  for (const char* ending :
       {"output y f32[batch,4]",
        "n = Shape(y); output n i64[2]; output x f32[batch,8]; output y f32[batch,4]",
        "z = Hardmax(y); output y f32[batch,4]; output z f32[batch,4]"}) {
    SCOPED_TRACE(ending);
    const Package package = make(ending);
    export_package(package, out, {.to = "engine"});
    const auto session = make_standalone_engine("")->prepare(out / "model.onnx", {.threads = 2});
    EXPECT_EQ(session->run(rows(4)), package.run(rows(4)));
    EXPECT_THAT([&] { session->run(rows(5)); }, throws<RuntimeFailure>("from 1 to 4"));
    EXPECT_THAT([&] { make_runtime(kOnnxRuntime)->prepare(out / "model.onnx", {}); },
                throws<RuntimeFailure>("Region"));
  }
}

TEST_F(EngineExport, ALossyVariantStaysInTheRuntimeThatGatedIt) {
  const Exported exported =
      export_package(make("output y f32[batch,4]", false), out, {.to = "onnx"});
  EXPECT_THAT(exported.summary, testing::HasSubstr("Exported 'original' on onnxruntime"));
}

TEST_F(EngineExport, ServesOnOtherHardwareAndChecksTheOtherVariantsWhenTheyAreNeeded) {
  result.hardware.features = {"another"};
  const fs::path folder = make("output y f32[batch,4]", false).save(scratch.path() / "net");
  const Package package = load(folder, {}, host);
  EXPECT_EQ(variant_for(package.state(), rows(4)), 0);
  EXPECT_EQ(package.run(rows(5)).at("y").shape(), (Shape{5, 4}));

  host.libraries[kOnnxRuntime] = scratch.path() / "missing.so";
  const Package alone = load(folder, {}, host);
  EXPECT_EQ(alone.run(rows(4)), package.run(rows(4)));
  EXPECT_THAT(warnings, testing::IsEmpty());
  EXPECT_THAT([&] { alone.run(rows(5)); }, throws<Unsupported>("its runtime is unavailable"));
}

TEST_F(EngineExport, APackageCannotNameTheRuntimeThatLoadsALibrary) {
  const fs::path folder = make("output y f32[batch,4]").save(scratch.path() / "net");
  edit_manifest(folder, [](Manifest& manifest) {
    manifest.components[0].variants[0].runtime = kStandaloneEngine;
  });
  EXPECT_EQ(variant_for(load(folder, {}, host).state(), rows(1)), 1);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("this version does not have")));
}

}  // namespace
}  // namespace burnish
