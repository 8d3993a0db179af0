#include <gmock/gmock.h>

#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

TEST(MergeTransposes, ComposesInnerThenOuter) {
  expect_rewrite("merge-transposes", R"(
    x = input f32[2,3,4]
    a = Transpose(x) perm=[1,0,2]
    y = Transpose(a) perm=[0,2,1]
    output y
  )",
                 R"(
    x = input f32[2,3,4]
    y = Transpose(x) perm=[1,2,0]
    output y
  )");
}

TEST(MergeTransposes, ReversesByDefaultAndKeepsANodeThatIsRead) {
  expect_rewrite("merge-transposes", R"(
    x = input f32[2,3,4]
    a = Transpose(x); b = Transpose(a); y = Neg(b); z = Transpose(a) perm=[1,0,2]
    output a, y, z
  )",
                 R"(
    x = input f32[2,3,4]
    a = Transpose(x); y = Neg(x); z = Transpose(x) perm=[1,2,0]
    output a, y, z
  )");
}

TEST(MergeTransposes, NeedsTwoValidStandardOnes) {
  for (const std::string inner : {"Relu(x)", "acme.Transpose(x)", "Transpose(x) perm=[0,7]"}) {
    expect_unchanged("merge-transposes",
                     "x = input f32[2,3]; a = " + inner + "; y = Transpose(a); output y");
  }
}

TEST(MergeReshapes, SkipsEveryInnerChangeOfShape) {
  const std::string start = "x = input f32[n,3,4]; s = const i64[2] [-1,2]; output y;";
  expect_rewrite("merge-reshapes", start + R"(
    k = const i64[1] 0; r = const i64[2] [4,-1]
    a = Unsqueeze(x, k); b = Squeeze(a, k); c = Flatten(b); d = Reshape(c, r); y = Reshape(d, s)
  )",
                 start + "y = Reshape(x, s)");
}

TEST(MergeReshapes, ResolvesZerosAgainstTheInnerShape) {
  expect_rewrite("merge-reshapes", R"(
    x = input f32[n,3,4]; r = const i64[3] [0,2,6]; s = const i64[4] [0,0,2,3]
    a = Reshape(x, r); y = Reshape(a, s); output y
  )",
                 "x = input f32[n,3,4]; s = const i64[4] [0,2,2,3]; y = Reshape(x, s); output y");
}

TEST(MergeReshapes, TakesAnyTargetWithAllowZero) {
  const std::string start = "x = input f32[n,3,4]; output y; t = Transpose(x); s = Shape(t);";
  expect_rewrite("merge-reshapes", start + "a = Flatten(x); y = Reshape(a, s) allowzero=1",
                 start + "y = Reshape(x, s) allowzero=1");
}

TEST(MergeReshapes, LeavesZerosThatMightCopyADynamicSize) {
  const std::string chain = R"(
    x = input f32[n,3,4]; r = const i64[2] [-1,4]; a = Reshape(x, r); y = Reshape(a, s); output y
  )";
  expect_unchanged("merge-reshapes", "s = const i64[3] [0,2,2]" + chain);
  expect_unchanged("merge-reshapes", "s = input i64[3]" + chain);
}

// A Slice of one axis; `range` lists the start, end, axis and step.
std::string slice(const std::string& output, const std::string& input, const Shape& range) {
  std::string constants;
  std::string inputs = input;
  for (size_t i = 0; i < range.size(); ++i) {
    const std::string name = output + std::to_string(i);
    constants += name + " = const i64[1] " + std::to_string(range[i]) + "\n";
    inputs += ", " + name;
  }
  return constants + output + " = Slice(" + inputs + ")\n";
}

TEST(MergeSlices, ComposesRangesOnOneAxis) {
  const std::string ends = "x = input f32[n,12]; output y\n";
  const std::vector<std::array<Shape, 3>> cases = {
      {{{2, 10, 1}, {1, 4, -1}, {3, 6, 1}}},
      {{{2, 10, 1}, {1, 99, 1}, {3, 10, 1}}},
      {{{-9, -1, 1}, {-5, -2, 1}, {6, 9, 1}}},
      {{{2, 4, 1}, {5, 7, 1}, {7, 4, 1}}},
      {{{1, INT64_MAX, 0}, {2, INT64_MAX, 0}, {3, INT64_MAX, 0}}},
  };
  for (const auto& [inner, outer, both] : cases) {
    expect_rewrite("merge-slices", ends + slice("a", "x", inner) + slice("y", "a", outer),
                   ends + slice("y", "x", both));
  }
}

TEST(MergeSlices, JoinsRangesOnOtherAxes) {
  const std::string ends = "x = input f32[n,12]; output y\n";
  expect_rewrite("merge-slices",
                 ends + slice("a", "x", {-2, 9, 0}) + slice("y", "a", {9, 1, 1, -2}), ends + R"(
    s = const i64[2] [-2,9]; e = const i64[2] [9,1]; a = const i64[2] [0,1]; k = const i64[2] [1,-2]
    y = Slice(x, s, e, a, k)
  )");
}

TEST(MergeSlices, WritesAttributesBeforeOpset10) {
  expect_rewrite(
      "merge-slices", R"(
    opset 9; x = input f32[8,8]
    a = Slice(x) starts=[1,2] ends=[7,6]; y = Slice(a) starts=[1] ends=[3] axes=[1]; output y
  )",
      "opset 9; x = input f32[8,8]; y = Slice(x) starts=[1,3] ends=[7,5] axes=[0,1]; output y");
}

TEST(MergeSlices, LeavesStepsAndDynamicEndsOnOneAxis) {
  const std::string ends = "x = input f32[n,12]; output y\n";
  expect_unchanged("merge-slices",
                   ends + slice("a", "x", {0, 9, 1, 2}) + slice("y", "a", {1, 3, 1}));
  expect_unchanged("merge-slices", ends + slice("a", "x", {1, 9, 0}) + slice("y", "a", {0, -1, 0}));
}

}  // namespace
}  // namespace burnish
