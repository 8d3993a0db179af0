#include "burnish/passes/prune/prune.h"

#include <gmock/gmock.h>

#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/fit/regression.h"
#include "burnish/passes/prune/rank.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/pruning.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

using testing::ElementsAre;

Couplings couplings_of(const Model& model, Rig& rig) {
  return find_couplings(model, observed_shapes(model, rig.evaluator()));
}

std::vector<size_t> group_sizes(const Couplings& couplings) {
  std::vector<size_t> sizes;
  for (const ChannelGroup& group : couplings.groups) sizes.push_back(group.units.size());
  return sizes;
}

void expect_cuts_right(const Model& model, Rig& rig, const std::vector<size_t>& sizes) {
  const Couplings couplings = couplings_of(model, rig);
  ASSERT_EQ(group_sizes(couplings), sizes);
  const Units removed = every_third_unit(couplings);
  const Model cut = cut_units(model, couplings, removed);
  EXPECT_LT(rig.error(cut, ignoring_units(model, couplings, removed)), 1e-5);
  EXPECT_LT(rig.multiplications(cut), 0.9 * rig.multiplications(model));
}

TEST(Couplings, FollowResidualsConcatsGroupsAndReshapes) {
  Rig rig(normal_calls({2, 3, 8, 8}));
  expect_cuts_right(parse_text(R"(
    x = input f32[n,3,8,8]
    w1 = random f32[8,3,3,3]; b1 = random f32[8]; a = Conv(x, w1, b1) pads=[1,1,1,1]; r = Relu(a)
    w2 = random f32[12,8,1,1]; inner = Conv(r, w2); g = random f32[12] mean=2 scale=0.1
    normed = BatchNormalization(inner, g, g, g, g)
    wd = random f32[12,1,3,3]; deep = Conv(normed, wd) group=12 pads=[1,1,1,1]
    pooled = GlobalAveragePool(deep); ws = random f32[12,12,1,1] scale=0.01; gate = Conv(pooled, ws)
    share = Sigmoid(gate); excited = Mul(deep, share)
    w3 = random f32[8,12,1,1]; back = Conv(excited, w3); sum = Add(back, r)
    w4 = random f32[12,8,1,1]; wide = Conv(sum, w4)
    wg = random f32[10,6,3,3]; grouped = Conv(wide, wg) group=2 pads=[1,1,1,1]
    both = Concat(x, grouped, sum) axis=1; small = MaxPool(both) kernel_shape=[4,4] strides=[4,4]
    shape = const i64[2] [-1,84]; flat = Reshape(small, shape)
    w5 = random f32[4,84]; y = Gemm(flat, w5) transB=1
    output y f32[n,4]
  )"),
                    rig, {8, 12, 6, 5});
}

TEST(Couplings, FindHeadsAndFeedForwardWidthButNotWhatANormReads) {
  Rig rig(normal_calls({2, 6, 16}));
  const Model model = rig.restructured("x = input f32[n,t,16]" + block_text("x", "a") +
                                       block_text("a", "y") + "output y f32");
  expect_cuts_right(model, rig, {4, 64, 4, 64});
  const Couplings couplings = couplings_of(model, rig);
  EXPECT_EQ(couplings.groups[0].width, 4);
  EXPECT_EQ(couplings.groups[0].branch.size(), 4);
  EXPECT_THAT(levels_of(couplings.groups[1]), ElementsAre(16, 32, 48, 64));
}

TEST(Couplings, HoldChannelsThatSomethingElseDependsOn) {
  Rig rig(normal_calls({2, 16}));
  for (const char* use :
       {"z = Softmax(h)", "z = Shape(h)", "z = Identity(h)", "z = ReduceMax(h) axes=[1]",
        "z = Add(h, x)", "at = const i64[] 3; z = Gather(h, at) axis=1"}) {
    const Model model = parse_text(strf(R"(
      x = input f32[n,16]; w = random f32[16,16]; v = random f32[16,4]
      h = MatMul(x, w); y = MatMul(h, v); {}; output y f32, z
    )",
                                        use));
    EXPECT_TRUE(couplings_of(model, rig).groups.empty()) << use;
  }
}

// The second half of its 32 hidden channels repeats the first.
Model redundant_convolutions(const std::string& attributes) {
  Model model = parse_text(strf(R"(
    x = input f32[n,24,9,9]; w1 = random f32[16,24,1,1] scale=0.2; w2 = random f32[8,32,3,2]
    a = Conv(x, w1); r = Relu(a); y = Conv(r, w2) {}; output y f32
  )",
                                attributes));
  Tensor& weight = model.graph.constants.at("w1");
  weight = stack({weight, weight}).reshaped({32, 24, 1, 1});
  return model;
}

TEST(Prune, RankingAndRefitRemoveWhatIsRedundantAtAlmostNoCost) {
  for (const char* attributes :
       {"pads=[1,0,2,1] strides=[2,1] dilations=[1,2]", "auto_pad=\"SAME_LOWER\" strides=[1,2]"}) {
    Rig rig(normal_calls({4, 24, 9, 9}, 24));
    const Model model = redundant_convolutions(attributes);
    const Couplings couplings = couplings_of(model, rig);
    const Ranking ranking =
        Ranker(model, couplings, rig.evaluator(), {20, 4})
            .rank(couplings.groups.at(0), [](size_t, const auto&) { return 1.0; });
    ASSERT_EQ(ranking.order.size(), 16);
    const Model pruned = prune_units(model, couplings, ranking.order, rig.evaluator(), 20);
    const auto fresh = normal_calls({2, 24, 9, 9}, 2, 100);
    EXPECT_LT(rig.error(pruned, model, fresh), 0.03);
    EXPECT_GT(rig.error(cut_units(model, couplings, ranking.order), model, fresh), 0.3);
    EXPECT_EQ(rig.multiplications(pruned), rig.multiplications(model) / 2);
  }
}

TEST(Prune, ABranchWithoutUnitsBecomesItsMean) {
  Rig rig(normal_calls({64, 16}, 8));
  const Model model = parse_text(R"(
    x = input f32[n,16]; w1 = random f32[16,32] scale=0.001; b1 = random f32[32] mean=3 scale=0.1
    w2 = random f32[32,16]; p = MatMul(x, w1); s = Add(p, b1); h = Relu(s); d = MatMul(h, w2)
    y = Add(x, d); output y f32[n,16]
  )");
  const Couplings couplings = couplings_of(model, rig);
  const Model pruned =
      prune_units(model, couplings, couplings.groups.at(0).units, rig.evaluator(), 8);
  EXPECT_EQ(count_of(pruned, "MatMul"), 0);
  EXPECT_LT(rig.error(pruned, model), 0.01);
}

TEST(Prune, ALayerIsRefittedBesideAResidualThatBecameAConstant) {
  Rig rig(normal_calls({1, 4, 8, 8}, 8));
  const Model model = parse_text(R"(
    x = input f32[n,4,8,8]; w1 = random f32[8,4,1,1] scale=0.001; b1 = random f32[8] mean=3 scale=0.1
    w2 = random f32[6,8,1,1]; w3 = random f32[8,4,1,1]; b3 = random f32[8] mean=9 scale=0.1
    w4 = random f32[6,8,1,1]
    a = Conv(x, w1, b1); b = Relu(a); c = Conv(b, w2); r = Relu(c)
    d = Conv(x, w3, b3); e = Relu(d); f = Conv(e, w4); y = Add(f, r); output y f32[n,6,8,8]
  )");
  const Couplings couplings = couplings_of(model, rig);
  Units removed = couplings.inputs.at(1);
  removed.push_back(couplings.inputs.at(3).front());
  const Model pruned = prune_units(model, couplings, removed, rig.evaluator(), 8);
  EXPECT_EQ(count_of(pruned, "Conv"), 2);
  EXPECT_LT(rig.error(pruned, model), 0.05);
}

TEST(Prune, ByMagnitudeZeroesExactlyThatShareAcrossAllLayers) {
  const Model pruned = prune_by_magnitude(parse_text(R"(
    x = input f32[n,2]; a = const f32[2,2] [0.1,-5,0.3,-0.3]; b = const f32[2,2] [4,-0.2,0.3,7]
    c = const f32[2] [0.01,0.01]; h = MatMul(x, a); y = Gemm(h, b, c); output y f32
  )"),
                                          0.5);
  EXPECT_THAT(pruned.graph.constants.at("a").to_floats(), ElementsAre(0, -5, 0, 0));
  EXPECT_THAT(pruned.graph.constants.at("b").to_floats(), ElementsAre(4, 0, 0.3F, 7));
  EXPECT_THAT(pruned.graph.constants.at("c").to_floats(), testing::Each(0.01F));
}

TEST(Matrix, TheInverseOfALargeCovarianceUndoesIt) {
  const Matrix covariance = ridged_covariance(Matrix(normal_tensor({900, 300}, 1)));
  const Matrix identity = product(inverse(covariance), covariance);
  for (size_t i = 0; i < identity.values.size(); ++i) {
    ASSERT_NEAR(identity.values[i], i % 301 == 0 ? 1 : 0, 1e-4);
  }
}

}  // namespace
}  // namespace burnish
