#include <gmock/gmock.h>

#include "burnish/ir/text.h"
#include "burnish/passes/pipeline.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

TEST(RemoveDeadNodes, DropsWhatNoOutputNeedsButKeepsInputs) {
  expect_rewrite("remove-dead-nodes", R"(
    x = input f32[2]; idle = input f32[2]; c = const f32[] 2
    a = Mul(idle, c); b = Neg(a); y = Relu(x)
    output y
  )",
                 "x = input f32[2]; idle = input f32[2]; y = Relu(x); output y");
}

TEST(RemoveDeadNodes, KeepsWhatOnlyASubgraphReads) {
  expect_unchanged("remove-dead-nodes", R"(
    x = input f32[2]; p = input bool[]; w = const f32[2] 3
    a = Neg(x)
    y = If(p) then_branch={ t = Abs(a); output t } else_branch={ e = Abs(w); output e }
    output y
  )");
}

TEST(LiftConstants, ReadsEveryDenseForm) {
  expect_rewrite("lift-constants", R"(
    a = Constant() value=i8[2] [1,2]
    b = Constant() value_float=1.5; c = Constant() value_floats=[2.0]
    d = Constant() value_int=3; e = Constant() value_ints=[4,5]
    f = Constant() value_string="f"; g = Constant() value_strings=["g"]
    h = Shape(f); i = Shape(g)
    output a, b, c, d, e, h, i
  )",
                 R"(
    a = const i8[2] [1,2]; b = const f32[] 1.5; c = const f32[1] 2
    d = const i64[] 3; e = const i64[2] [4,5]
    f = const string[] ["f"]; g = const string[1] ["g"]
    h = Shape(f); i = Shape(g)
    output a, b, c, d, e, h, i
  )");
}

TEST(LiftConstants, LeavesSparseForeignAndShadowedOnes) {
  expect_unchanged("lift-constants", R"(y = Constant() sparse_value=opaque "z"; output y)");
  expect_unchanged("lift-constants", "y = acme.Constant() value_int=1; output y");
  expect_unchanged("lift-constants", R"(
    p = input bool[]
    y = If(p) then_branch={ t = Not(p); output t } else_branch={ t = Not(p); output t }
    t = Constant() value_int=1
    output y, t
  )");
}

TEST(TidySubgraphs, LiftsAndPrunesAtEveryDepth) {
  expect_rewrite("tidy-subgraphs", R"(
    x = input f32[2]; p = input bool[]; w = const f32[2] 3
    y = If(p) else_branch={ dead = Neg(w); e = Abs(x); output e } then_branch={
      t = If(p) else_branch={ u = Neg(x); output u } then_branch={
        c = Constant() value_float=2.0; v = Mul(x, c); output v
      }
      output t
    }
    output y
  )",
                 R"(
    x = input f32[2]; p = input bool[]
    y = If(p) else_branch={ e = Abs(x); output e } then_branch={
      t = If(p) else_branch={ u = Neg(x); output u } then_branch={
        c = const f32[] 2; v = Mul(x, c); output v
      }
      output t
    }
    output y
  )");
}

TEST(TidySubgraphs, LeavesAConstantThatIsTheResult) {
  expect_unchanged("tidy-subgraphs", R"(
    p = input bool[]
    y = If(p) then_branch={ t = Constant() value_int=1; output t } else_branch={
      e = Constant() value_int=2; output e
    }
    output y
  )");
}

TEST(FlushDenormals, ZeroesThemAndKeepsTheSmallestNormal) {
  const std::string rest = "; x = input f32[3,2]; y = MatMul(x, w); output y";
  expect_rewrite("flush-denormals", "w = const f32[2,2] [1e-40,-1e-39,1.1754944e-38,2]" + rest,
                 "w = const f32[2,2] [0,0,1.1754944e-38,2]" + rest);
}

TEST(FlushDenormals, LeavesAWeightThatSomethingElseReads) {
  expect_unchanged("flush-denormals", R"(
    x = input f32[3,2]; w = const f32[2,1] [1e-40,1]
    y = MatMul(x, w); z = Log(w)
    output y, z
  )");
}

TEST(FlushDenormals, SharesTheBytesOfCleanWeights) {
  const Model model =
      parse_text("x = input f32[1,2]; w = const f32[2,1] [0,1]; y = MatMul(x, w); output y");
  EXPECT_EQ(simplify(model, *real_evaluator()).model.graph.constants.at("w").data(),
            model.graph.constants.at("w").data());
}

}  // namespace
}  // namespace burnish
