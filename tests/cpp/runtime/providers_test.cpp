#include "burnish/backends/onnxruntime/providers.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/hardware.h"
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
          .shape_ranges = {{"ids:0", {{1, 2}, {1, 9}, {4, 30}}}, {"x", {{1}, {1}, {4}}}}};
}

TEST(Providers, TensorRtIsToldThePrecisionsAndTheProfiles) {
  ScratchFolder scratch;
  const auto options = ort::tensorrt_options(write_model(scratch, kQuantized), engine(), "cache");
  EXPECT_THAT(options, Contains(Pair("trt_profile_min_shapes", "ids:0:1x2,x:1")));
  EXPECT_THAT(options, Contains(Pair("trt_profile_opt_shapes", "ids:0:1x9,x:1")));
  EXPECT_THAT(options, Contains(Pair("trt_profile_max_shapes", "ids:0:4x30,x:4")));
  EXPECT_THAT(options, Contains(Pair("trt_fp16_enable", "1")));
  EXPECT_THAT(options, Contains(Pair("trt_int8_enable", "1")));
  const fs::path floats = write_model(scratch, "x = input f32[2]; y = Neg(x); output y");
  EXPECT_THAT(ort::tensorrt_options(floats, {}, "cache"),
              testing::ElementsAre(Pair("trt_engine_cache_enable", "1"),
                                   Pair("trt_engine_cache_path", "cache")));
}

// A provider cannot be loaded without a driver, but it holds the names that it parses.
TEST(Providers, EveryOptionIsOneThatTheRealWheelKnows) {
  if (this_hardware().architecture != "x86_64") GTEST_SKIP() << "the wheel is tested on x86-64";
  const fs::path folder = fs::path(BURNISH_SOURCE_DIR) / "build/gpu-wheel/onnxruntime/capi";
  ScratchFolder scratch;
  const std::map<std::string, ort::ProviderOptions> providers = {
      {"cuda", ort::cuda_options()},
      {"tensorrt", ort::tensorrt_options(write_model(scratch, kQuantized), engine(), "cache")}};
  for (const auto& [name, options] : providers) {
    const MappedFile library(folder / ("libonnxruntime_providers_" + name + ".so"));
    for (const auto& [key, value] : options) {
      EXPECT_NE(library.bytes().find(key + '\0'), std::string_view::npos) << key;
    }
  }
}

TEST(Providers, AnEngineIsKeyedByWeightsSettingsAndGpuAndOldOnesGo) {
  ScratchFolder scratch;
  const fs::path cache = scratch.new_path("");
  const auto folder_for = [&](int weight, const Settings& settings, const std::string& gpu) {
    const std::string text = "x = input f32[2]; w = const f32[2] " + std::to_string(weight) +
                             "; y = Mul(x, w); output y";
    return ort::engine_folder(cache, write_model(scratch, text), settings, gpu);
  };
  const fs::path first = folder_for(1, {}, "A");
  EXPECT_EQ(folder_for(1, {.threads = 2}, "A"), first);
  EXPECT_NE(folder_for(2, {}, "A"), first);
  EXPECT_NE(folder_for(1, engine(), "A"), first);
  EXPECT_NE(folder_for(1, {}, "B"), first);
  fs::create_directory(cache / "mine");
  for (int weight = 3; weight < 23; ++weight) folder_for(weight, {}, "A");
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
