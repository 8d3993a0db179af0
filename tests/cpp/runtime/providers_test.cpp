#include "burnish/backends/onnxruntime/providers.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/hardware.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/package/triton.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

using testing::Contains;
using testing::Pair;

constexpr const char* kQuantized = R"(
  x = input f32[n,t]
  scale = const f32[] [0.1]
  y = QuantizeLinear(x, scale)
  output y
)";

Settings engine() {
  return {.precision = "f16",
          .shape_ranges = {{"ids", {{1, 2}, {1, 9}, {4, 30}}}, {"x", {{1, 3}, {1, 3}, {4, 3}}}}};
}

constexpr const char* kNegated = "x = input f32[n,3]; y = Neg(x); output y";

Model negating(const std::string& input) {
  Model model = parse_text(kNegated);
  model.graph.inputs.front().name = model.graph.nodes.front().inputs.front() = input;
  return model;
}

TEST(Providers, TensorRtIsToldThePrecisionsAndTheProfiles) {
  const auto options = ort::tensorrt_options(parse_text(kQuantized), engine(), "cache");
  EXPECT_THAT(options, Contains(Pair("trt_profile_min_shapes", "ids:1x2,x:1x3")));
  EXPECT_THAT(options, Contains(Pair("trt_profile_opt_shapes", "ids:1x9,x:1x3")));
  EXPECT_THAT(options, Contains(Pair("trt_profile_max_shapes", "ids:4x30,x:4x3")));
  EXPECT_THAT(options, Contains(Pair("trt_fp16_enable", "1")));
  EXPECT_THAT(options, Contains(Pair("trt_int8_enable", "1")));
  EXPECT_THAT(ort::tensorrt_options(parse_text(kNegated), {}, "cache"),
              testing::ElementsAre(Pair("trt_engine_cache_enable", "1"),
                                   Pair("trt_engine_cache_path", "cache")));
}

TEST(Providers, TensorRtGetsInputsThatItsProfilesCanName) {
  ScratchFolder scratch;
  for (const std::string name : {"input:0", "onnx::Conv_0", "a,b"}) {
    const Model model = negating(name);
    const Settings settings{.shape_ranges = {{name, {{1, 3}, {1, 3}, {4, 3}}}}};
    const std::string profile = ort::tensorrt_shape_options(settings).at("trt_profile_max_shapes");
    const std::string known = profile.substr(0, profile.find_first_of(":,"));
    EXPECT_EQ(profile, known + ":4x3");
    const fs::path file = ort::tensorrt_model(scratch.path(), model, settings, "A");
    const Tensor x = Tensor::of<float>({1, 3}, {1, 2, 3});
    EXPECT_THAT(
        make_runtime("onnxruntime")->prepare(file, {})->run({{known, x}}).at("y").to_doubles(),
        testing::ElementsAre(-1, -2, -3));
  }
}

TEST(Providers, AnEngineWithoutAProfileSeesBothEndsOfTheRange) {
  const auto calls = ort::extreme_calls(
      parse_text("x = input f32[n,3]; b = input i64[2]; y = Neg(x); output y"), engine());
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(describe(calls[0].at("x")), "f32[1,3]");
  EXPECT_EQ(describe(calls[1].at("x")), "f32[4,3]");
  EXPECT_EQ(describe(calls[1].at("b")), "i64[2]");
}

TEST(Providers, TritonGetsOnlyAnEngineThatServesAsItWasVerified) {
  using testing::HasSubstr;
  EXPECT_EQ(tensorrt_fault(parse_text(kNegated), engine()), "");
  EXPECT_THAT(tensorrt_fault(parse_text(kNegated), {}), HasSubstr("TF32"));
  EXPECT_THAT(tensorrt_fault(parse_text(kQuantized), engine()), HasSubstr("int8"));
  EXPECT_THAT(tensorrt_fault(parse_text("x = input f32[n,t]; y = Neg(x); output y"), engine()),
              HasSubstr("refuse sizes of 'x'"));
  const Settings named{.precision = "f16", .shape_ranges = {{"x:0", {{1, 3}, {1, 3}, {4, 3}}}}};
  EXPECT_THAT(tensorrt_fault(negating("x:0"), named), HasSubstr("cannot name"));
}

// A provider cannot be loaded without a driver, but it holds the names that it parses.
TEST(Providers, EveryOptionIsOneThatTheRealWheelKnows) {
  if (this_hardware().architecture != "x86_64") GTEST_SKIP() << "the wheel is tested on x86-64";
  const fs::path folder = fs::path(BURNISH_SOURCE_DIR) / "build/gpu-wheel/onnxruntime/capi";
  const std::map<std::string, ort::ProviderOptions> providers = {
      {"cuda", ort::cuda_options()},
      {"tensorrt", ort::tensorrt_options(parse_text(kQuantized), engine(), "cache")}};
  for (const auto& [name, options] : providers) {
    const MappedFile library(folder / ("libonnxruntime_providers_" + name + ".so"));
    for (const auto& [key, value] : options) {
      EXPECT_NE(library.bytes().find(key + '\0'), std::string_view::npos) << key;
    }
  }
  const MappedFile core(make_runtime("onnxruntime")->availability().library);
  for (const char* word : {ort::kTensorRtEntry.first, ort::kTensorRtEntry.second})
    EXPECT_NE(core.bytes().find(word), std::string_view::npos) << word;
}

TEST(Providers, AnEngineIsKeyedByWeightsSettingsAndGpuAndOldOnesGo) {
  ScratchFolder scratch;
  const fs::path cache = scratch.new_path("");
  const auto file_for = [&](int weight, const Settings& settings, const std::string& gpu) {
    const std::string text = "x = input f32[2]; w = const f32[2] " + std::to_string(weight) +
                             "; y = Mul(x, w); output y";
    return ort::tensorrt_model(cache, read_onnx(write_model(scratch, text)), settings, gpu);
  };
  const fs::path first = file_for(1, {}, "A");
  EXPECT_EQ(file_for(1, {.threads = 2}, "A"), first);
  EXPECT_NE(file_for(2, {}, "A"), first);
  EXPECT_NE(file_for(1, engine(), "A"), first);
  EXPECT_NE(file_for(1, {}, "B"), first);
  fs::create_directory(cache / "mine");
  for (int weight = 3; weight < 23; ++weight) file_for(weight, {}, "A");
  EXPECT_FALSE(fs::exists(first));
  EXPECT_TRUE(fs::exists(cache / "mine"));
  EXPECT_EQ(std::distance(fs::directory_iterator(cache), {}), 17);
}

TEST(Providers, TheProcessorsWheelRunsNothingUnderAGpusName) {
  ScratchFolder scratch;
  for (const std::string& name : gpu_runtime_names()) {
    const auto runtime = make_runtime(name);
    EXPECT_THAT(runtime->availability().reason, testing::HasSubstr("onnxruntime-gpu"));
    EXPECT_THROW(runtime->prepare(write_model(scratch, kQuantized), {}), RuntimeFailure);
  }
}

}  // namespace
}  // namespace burnish
