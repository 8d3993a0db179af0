#include <gmock/gmock.h>

#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

// Normalizes `a`, which has 12 channels, into `y`.
constexpr const char* kNorm = R"(
  gamma = random f32[12]; beta = random f32[12]; mean = random f32[12]
  variance = random f32[12] mean=1 scale=0.2
  y = BatchNormalization(a, gamma, beta, mean, variance) epsilon=0.1
  output y
)";

TEST(FuseBatchNorm, IntoEachKindOfLayer) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"x = input f32[n,4,5]; w = random f32[12,2,3]", "Conv(x, w) group=2",
       "Conv(x, w, b) group=2"},
      {"x = input f32[n,2,5,5]; w = random f32[12,2,3,3]; b = random f32[12]", "Conv(x, w, b)",
       "Conv(x, w, b)"},
      {"x = input f32[n,6,3,3]; w = random f32[6,4,2,2]", "ConvTranspose(x, w) group=3",
       "ConvTranspose(x, w, b) group=3"},
      {"x = input f32[n,12]; w = random f32[12,12]; b = random f32[1,12]",
       "Gemm(x, w, b) alpha=2.0 beta=3.0 transB=1", "Gemm(x, w, b) alpha=2.0 transB=1"},
      {"x = input f32[n,12]; w = random f32[12,12]; b = const f32[] 2", "Gemm(x, w, b)",
       "Gemm(x, w, b)"},
      {"x = input f32[n,12]; w = random f32[12,12]", "MatMul(x, w)", "Gemm(x, w, b)"},
  };
  for (const auto& [operands, layer, fused] : cases) {
    expect_rewrite("fuse-batch-norm", operands + "; a = " + layer + kNorm,
                   operands.substr(0, operands.find("; b =")) +
                       "; b = random f32[12]; y = " + fused + "; output y");
  }
}

TEST(FuseBatchNorm, LeavesSharedWeightsAsTheyWere) {
  const std::string start =
      "x = input f32[n,2,5]; w = random f32[12,2,3]; z = Conv(x, w); output z;";
  expect_rewrite("fuse-batch-norm", start + "a = Conv(x, w)" + kNorm,
                 start + "v = random f32[12,2,3]; b = random f32[12]; y = Conv(x, v, b); output y");
}

TEST(FuseBatchNorm, NeedsALayerThatItCanChangeExactlyAndCheaply) {
  for (const std::string layer : {
           "x = input f32[n,2,5]; w = random f32[12,2,3]; a = Conv(x, w); output a",
           "x = input f32[n,2,5]; w = input f32[12,2,3]; a = Conv(x, w)",
           "x = input f32[n,2,5]; w = random f32[12,2,3]; b = input f32[12]; a = Conv(x, w, b)",
           "x = input f32[n,2,5]; w = const f32[12,2,3] 3.4e38; a = Conv(x, w)",
           "x = input f32[n,500,5]; w = random f32[12,500,1]; a = Conv(x, w); z = Neg(w); output z",
           "x = input f32[n,12,12]; w = random f32[12,12]; a = MatMul(x, w)",
           "x = input f32[12,2]; w = random f32[2,12]; c = random f32[12,1]; a = Gemm(x, w, c)",
       }) {
    expect_unchanged("fuse-batch-norm", layer + kNorm);
  }
}

TEST(FuseBatchNorm, LeavesTrainingAlone) {
  const std::string start = R"(
    x = input f32[n,2,5]; w = random f32[4,2,3]; c = const f32[4] 1; a = Conv(x, w); output y
  )";
  expect_unchanged("fuse-batch-norm",
                   start + "y = BatchNormalization(a, c, c, c, c) training_mode=1");
  expect_unchanged("fuse-batch-norm",
                   start + "opset 9; y, m, v, sm, sv = BatchNormalization(a, c, c, c, c)");
}

TEST(FuseScaleShift, ScalesWeightsAndBias) {
  expect_rewrite("fuse-scale-shift", R"(
    x = input f32[n,1,2,2]; w = const f32[2,1,1,1] [1,2]
    shift = const f32[2,1,1] [3,4]; scale = const f32[1,2,1,1] [5,6]; half = const f32[] 0.5
    a = Conv(x, w); b = Add(a, shift); c = Mul(scale, b); y = Mul(c, half); output y
  )",
                 R"(
    x = input f32[n,1,2,2]; w = const f32[2,1,1,1] [2.5,6]; b = const f32[2] [7.5,12]
    y = Conv(x, w, b); output y
  )");
}

TEST(FuseScaleShift, NeedsAFiniteConstantAlongTheChannels) {
  for (const std::string operand : {"random f32[2]", "random f32[2,1]", "random f32[2,1,1,1]",
                                    "random f32[1,1,2,1,1]", "const f32[] inf", "input f32[]"}) {
    expect_unchanged("fuse-scale-shift", "c = " + operand + R"(
      x = input f32[2,1,2,2]; w = random f32[2,1,1,1]; a = Conv(x, w); y = Mul(a, c); output y
    )");
  }
}

std::string around(const std::string& nodes) {
  return "x = input f32[n,2,5,5]; w = random f32[3,2,3,3]; output y;" + nodes;
}

TEST(FusePad, AddsToTheConvolutionsOwnPadding) {
  expect_rewrite("fuse-pad", around(R"(
    p = const i64[8] [0,0,1,2,0,0,3,4]; zero = const f32[] 0
    a = Pad(x, p, zero); y = Conv(a, w) pads=[1,0,0,1] strides=[2,2]
  )"),
                 around("y = Conv(x, w) pads=[2,2,3,5] strides=[2,2]"));
}

TEST(FusePad, ReadsEveryOpsetsForm) {
  const std::string conv = R"(; y = Conv(a, w) auto_pad="VALID")";
  const std::string fused = "y = Conv(x, w) pads=[0,1,0,2]";
  expect_rewrite("fuse-pad", around("opset 10; a = Pad(x) pads=[0,0,0,1,0,0,0,2]") + conv,
                 around("opset 10;") + fused);
  expect_rewrite(
      "fuse-pad",
      around("opset 18; p = const i64[2] [1,2]; k = const i64[1] -1; a = Pad(x, p, _, k)") + conv,
      around("opset 18;") + fused);
}

TEST(FusePad, NeedsZerosAroundTheImage) {
  for (const std::string body : {
           R"(a = Pad(x) pads=[0,0,1,1,0,0,1,1] mode="reflect"; y = Conv(a, w))",
           R"(a = Pad(x) pads=[0,0,1,1,0,0,1,1]; y = Conv(a, w) auto_pad="SAME_UPPER")",
           "a = Pad(x) pads=[0,0,1,1,0,0,1,1] value=1.0; y = Conv(a, w)",
           "a = Pad(x) pads=[1,0,1,1,0,0,1,1]; y = Conv(a, w)",
           "a = Pad(x) pads=[0,0,-1,1,0,0,1,1]; y = Conv(a, w)",
           R"(opset 11; p = const i64[8] [0,0,1,1,0,0,1,1]; v = input f32[]
              a = Pad(x, p, v); y = Conv(a, w))",
       }) {
    expect_unchanged("fuse-pad", around("opset 10;") + body);
  }
}

}  // namespace
}  // namespace burnish
