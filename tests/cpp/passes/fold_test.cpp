#include <gmock/gmock.h>

#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

TEST(FoldShapes, FoldsFixedSizes) {
  expect_rewrite("fold-shapes", R"(
    x = input f32[2,3]; t = Transpose(x); y = Shape(t); z = Size(t); output y, z
  )",
                 "x = input f32[2,3]; y = const i64[2] [3,2]; z = const i64[] 6; output y, z");
}

TEST(FoldShapes, PicksFixedSizesBesideDynamicOnes) {
  expect_rewrite("fold-shapes", R"(
    x = input f32[n,3,4]; last = const i64[] -1; one = const i64[1] 1; nine = const i64[1] 9
    s = Shape(x); a = Gather(s, last); b = Slice(s, one, nine); c = Shape(x) start=-2 end=-1
    t = Shape(x) end=2; d = Gather(t, last)
    output a, b, c, d
  )",
                 R"(
    x = input f32[n,3,4]
    a = const i64[] 4; b = const i64[2] [3,4]; c = const i64[1] 3; d = const i64[] 3
    output a, b, c, d
  )");
}

TEST(FoldShapes, NeverFoldsADynamicSize) {
  expect_unchanged("fold-shapes", R"(
    x = input f32[n,3]; w = input f32[4]; zero = const i64[1] 0; two = const i64[1] 2
    s = Shape(x); a = Gather(s, zero); b = Slice(s, zero, two); c = Size(x)
    found = NonZero(w); d = Shape(found)
    output a, b, c, d
  )");
}

TEST(FoldConstants, ComputesChainsAndSeveralOutputs) {
  expect_rewrite("fold-constants", R"(
    x = input f32[2]; c = const f32[4] [1,2,3,4]
    n = Neg(c); a, b = Split(n); p = Mul(a, b); y = Sum(x, p, a)
    output y, b
  )",
                 R"(
    x = input f32[2]; p = const f32[2] [3,8]; a = const f32[2] [-1,-2]; b = const f32[2] [-3,-4]
    y = Sum(x, p, a)
    output y, b
  )");
}

TEST(FoldConstants, WaitsForTheSizeOfWhatGrows) {
  expect_rewrite("fold-constants", R"(
    a = const i64[1] 2; s = Add(a, a); y = ConstantOfShape(s) value=i32[1] 7; output y
  )",
                 "y = const i32[4] 7; output y");
}

TEST(FoldConstants, WidensLargeHalfWeights) {
  const std::string rest = "; x = input f32[1,128]; y = MatMul(x, w); output y";
  expect_rewrite("fold-constants",
                 "h = random f16[128,128]; t = Transpose(h); w = Cast(t) to=1" + rest,
                 "w = random f32[128,128]" + rest);
}

TEST(FoldConstants, CutsALargeWeightIntoItsParts) {
  expect_rewrite("fold-constants", R"(
    opset 9; w = random f32[2,9000]
    a = Slice(w) starts=[0] ends=[1]; b = Slice(w) starts=[1] ends=[2]; output a, b
  )",
                 "opset 9; a = random f32[1,9000]; b = random f32[1,9000]; output a, b");
}

TEST(FoldConstants, KeepsATiedTableSingle) {
  expect_unchanged("all", R"(
    ids = input i64[n]; table = random f32[256,64]
    x = Gather(table, ids); t = Transpose(table); y = MatMul(x, t); output y
  )");
}

TEST(FoldConstants, NeverGrowsTheModel) {
  for (const std::string body : {
           "s = const i64[2] 100000; y = ConstantOfShape(s)",
           "c = const f32[] 1; s = const i64[2] 100000; y = Expand(c, s)",
           "c = const f32[1] 1; s = const i64[1] 100000; y = Tile(c, s)",
           "a = random f32[999,1]; b = random f32[999]; y = Add(a, b)",
           "c = const bool[2,2,2,200] 1; y = NonZero(c)",
           "c = const i8[200,200] 1; y = Cast(c) to=1",
       }) {
    expect_unchanged("fold-constants", body + "; output y");
  }
}

TEST(FoldConstants, LeavesQuantizedRandomUnknownAndReplaceableValues) {
  for (const std::string body : {
           "q = const i8[2] 1; y = DequantizeLinear(q, c)",
           "y = RandomUniformLike(c)",
           "t = const bool[] 1; y = Dropout(c, c, t)",
           "y = acme.Neg(c)",
           "c = input f32[]; y = Neg(c)",
       }) {
    expect_unchanged("fold-constants", "c = const f32[] 0.5;" + body + "; output y");
  }
}

}  // namespace
}  // namespace burnish
