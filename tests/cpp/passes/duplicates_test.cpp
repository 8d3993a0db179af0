#include <gmock/gmock.h>

#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

TEST(MergeConstants, KeepsOneOfEach) {
  expect_rewrite("merge-constants", R"(
    x = input f32[2]; a = const f32[2] [1,2]; b = const f32[2] [1,2]
    y = Sum(x, a, b); output y
  )",
                 "x = input f32[2]; a = const f32[2] [1,2]; y = Sum(x, a, a); output y");
}

TEST(MergeConstants, TellsApartShapesTypesSignsDefaultsAndOutputs) {
  expect_unchanged("merge-constants", R"(
    a = const f32[1] 0; b = const f32[] 0; c = const f32[1] -0; d = const i32[1] 0
    e = input f32[1]; e = const f32[1] 0; f = const f32[1] 0
    y = Sum(a, b, c, e); z = Neg(d); output y, z, f
  )");
}

TEST(MergeNodes, MergesWholeChainsAndEveryOutput) {
  expect_rewrite("merge-nodes", R"(
    x = input f32[4]
    a = Elu(x) alpha=0.5; b, c = Split(a); d = Elu(x) alpha=0.5; e, f = Split(d)
    y = Sub(b, f); z = Sub(e, c)
    output y, z
  )",
                 R"(
    x = input f32[4]
    a = Elu(x) alpha=0.5; b, c = Split(a); y = Sub(b, c); z = Identity(y)
    output y, z
  )");
}

TEST(MergeNodes, KeepsDifferentRandomAndUnknownNodes) {
  for (const std::string pair : {
           "a = Elu(x) alpha=0.5; b = Elu(x) alpha=0.6",
           "c = Neg(x); a = Sub(x, c); b = Sub(c, x)",
           "a, c = Split(x); b, d, e = Split(x)",
           "a = RandomNormalLike(x); b = RandomNormalLike(x)",
           "t = const bool[] 1; a = Dropout(x, _, t); b = Dropout(x, _, t)",
           "a = acme.Relu(x); b = acme.Relu(x)",
           "a = Mystery(x); b = Mystery(x)",
       }) {
    expect_unchanged("merge-nodes",
                     "x = input f32[6];" + pair + "; y = Concat(a, b) axis=0; output y");
  }
}

}  // namespace
}  // namespace burnish
