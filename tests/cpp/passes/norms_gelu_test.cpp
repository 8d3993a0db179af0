#include "burnish/passes/exact/norms_gelu.h"

#include <gmock/gmock.h>

#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

// The operators that are left of these nodes from x to y.
std::vector<std::string> fused(const std::string& nodes, int opset = 20) {
  Rig rig(normal_calls({2, 3, 8}));
  const Model model = parse_text(strf(R"(
    opset {}; x = input f32[n,t,8]; last = const i64[1] [-1]; g = random f32[8]; b = random f32[8]
    half = const f32[] 0.5; one = const f32[] 1; two = const f32[] 2; eps = const f32[] 0.001
    {}
    output y f32[n,t,8]
  )",
                                      opset, nodes));
  Model result = model;
  fuse_functions(result, observed_shapes(model, rig.evaluator()));
  EXPECT_LT(rig.error(result, model), 1e-5);
  std::vector<std::string> operators;
  for (const Node& node : result.graph.nodes) operators.push_back(node.op);
  return operators;
}

constexpr const char* kGelu = R"(
  root = const f32[] 1.4142135; d = Div(x, root); e = Erf(d); p = Add(e, one); m = Mul(x, p); y = Mul(m, half)
)";

TEST(FuseFunctions, KnowsAGeluByItsValues) {
  EXPECT_THAT(fused(kGelu), testing::ElementsAre("Gelu"));
  EXPECT_THAT(fused(R"(
    c = const f32[] 0.044715; k = const f32[] 0.7978846; s = Mul(x, x); cube = Mul(s, x)
    t = Mul(c, cube); u = Add(x, t); v = Mul(k, u); h = Tanh(v); p = Add(one, h); q = Mul(half, p); y = Mul(x, q)
  )"),
              testing::ElementsAre("Gelu"));
  EXPECT_EQ(fused(kGelu, 19).size(), 5);
  EXPECT_EQ(fused("root = const f32[] 1.414; d = Div(x, root); e = Erf(d); p = Add(e, one); m = "
                  "Mul(x, p); y = Mul(m, half)")
                .size(),
            5);
}

TEST(FuseFunctions, KnowsALayerNormWithItsScaleAndShift) {
  const std::string variance =
      "m = ReduceMean(x, last); c = Sub(x, m); s = Pow(c, two); v = ReduceMean(s, last)\n";
  EXPECT_THAT(
      fused(variance + "e = Add(v, eps); r = Sqrt(e); z = Div(c, r); a = Mul(z, g); y = Add(a, b)"),
      testing::ElementsAre("LayerNormalization"));
  // As Keras spells it.
  EXPECT_THAT(fused(variance + R"(
    e = Add(v, eps); r = Sqrt(e); i = Reciprocal(r); k = Mul(i, g); a = Mul(x, k); o = Mul(m, k); p = Sub(b, o); y = Add(a, p)
  )"),
              testing::ElementsAre("LayerNormalization"));
  // With the epsilon outside the root, and without the centring.
  EXPECT_EQ(fused(variance + "r = Sqrt(v); e = Add(r, eps); y = Div(c, e)").size(), 7);
  EXPECT_EQ(fused(variance + "e = Add(v, eps); r = Sqrt(e); y = Div(x, r)").size(), 7);
}

}  // namespace
}  // namespace burnish
