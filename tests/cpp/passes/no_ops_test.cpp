#include <gmock/gmock.h>

#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

// Each body makes `a` from `x`.
std::string graph_with(const std::string& body) {
  return "x = input f32[n,3,4]\n" + body + "\ny = Relu(a); output y";
}

TEST(RemoveNoOps, RemovesEachKind) {
  for (const char* body : {
           "a = Identity(x)",
           "a, mask = Dropout(x)",
           "r = const f32[] 0.5; t = const bool[] 0; a = Dropout(x, r, t)",
           "a = Cast(x) to=1",
           "s = const i64[3] [0,3,-1]; a = Reshape(x, s)",
           "s = const i64[3] [-1,3,4]; a = Reshape(x, s) allowzero=1",
           "a = Transpose(x) perm=[0,1,2]",
           "s = const i64[2] [0,-3]; e = const i64[2] [9223372036854775807,3]; a = Slice(x, s, e)",
           "p = const i64[6] 0; a = Pad(x, p)",
           "a = Concat(x) axis=1",
           "s = const i64[3] [1,3,1]; a = Expand(x, s)",
           "c = const f32[3,1] 1; a = Mul(c, x)",
           "c = const f32[] 1; a = Div(x, c)",
           "c = const f32[4] 0; b = Add(c, x); a = Sub(b, c)",
       }) {
    expect_rewrite("remove-no-ops", graph_with(body),
                   "x = input f32[n,3,4]; y = Relu(x); output y");
  }
}

TEST(RemoveNoOps, ReadsTheAttributesOfOldOpsets) {
  expect_rewrite("remove-no-ops", R"(
    opset 7
    x = input f32[2,3]
    a = Slice(x) starts=[0] ends=[3] axes=[1]; b = Pad(a) pads=[0,0,0,0]; c = Dropout(b) ratio=0.5
    y = Relu(c); output y
  )",
                 "opset 7; x = input f32[2,3]; y = Relu(x); output y");
}

TEST(RemoveNoOps, KeepsNodesThatDoSomething) {
  for (const char* body : {
           "a = acme.Identity(x)",
           "a, mask = Dropout(x); output mask",
           "t = const bool[] 1; a = Dropout(x, _, t)",
           "t = input bool[]; a = Dropout(x, _, t)",
           "a = Cast(x) to=11",
           "s = const i64[3] [0,4,3]; a = Reshape(x, s)",
           "s = const i64[3] [1,3,-1]; a = Reshape(x, s)",
           "s = const i64[3] [0,3,4]; a = Reshape(x, s) allowzero=1",
           "a = Transpose(x)",
           "s = const i64[1] 0; e = const i64[1] 1000; a = Slice(x, s, e)",
           "s = const i64[2] 0; e = const i64[2] [9223372036854775807,-1]; a = Slice(x, s, e)",
           "s = const i64[1] 0; e = const i64[1] 4; k = const i64[1] 2; a = Slice(x, s, e, k, k)",
           "p = const i64[6] [0,0,1,0,0,-1]; a = Pad(x, p)",
           "a = Concat(x, x) axis=1",
           "s = const i64[3] [2,3,4]; a = Expand(x, s)",
           "c = const f32[1,1,1,1] 1; a = Mul(x, c)",
           "c = const f32[2,1,1] 0; a = Add(x, c)",
           "c = const f32[4] [1,1,1,2]; a = Mul(x, c)",
           "c = const f32[] 1; a = Div(c, x)",
           "c = const f32[] 0; a = Sub(c, x)",
           "c = input f32[]; c = const f32[] 1; a = Mul(x, c)",
       }) {
    expect_unchanged("remove-no-ops", graph_with(body));
  }
}

TEST(RemoveNoOps, KeepsTheNamesAndTypesOfOutputs) {
  expect_rewrite("remove-no-ops", R"(
    x = input f32[n]
    a = Relu(x); b = Identity(a); y = Identity(b); z = Identity(a); w = Cast(x) to=1; v = Neg(b)
    output z f32[n], y, w, v
  )",
                 R"(
    x = input f32[n]
    y = Relu(x); z = Identity(y); w = Identity(x); v = Neg(y)
    output z f32[n], y, w, v
  )");
}

TEST(RemoveNoOps, KeepsCapturedNamesVisible) {
  const std::string rest = R"(
    x = input f32[2]; p = input bool[]; b = Identity(x)
    y = If(p) then_branch={ t = Neg(a); output t } else_branch={ e = Neg(b); output e }
    output y
  )";
  expect_rewrite("remove-no-ops", "r = Relu(x); a = Identity(r)" + rest, "a = Relu(x)" + rest);
}

}  // namespace
}  // namespace burnish
