#include <gmock/gmock.h>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/exact/join_products.h"
#include "burnish/passes/pipeline.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

constexpr double kRounding = 1e-5;

class Lift : public testing::Test {
 protected:
  // Checks both forms, also at a size that the passes have not seen.
  Model lifted(const std::string& text, const Shape& other = {3, 7, 16}) {
    const Model model = rig.restructured(text);
    EXPECT_EQ(count_of(model, "Softmax"), 0);
    for (const AttentionForm form : {AttentionForm::plain, AttentionForm::fused}) {
      EXPECT_LT(rig.error(lowered(model, form), parse_text(text)), kRounding);
      EXPECT_LT(rig.error(lowered(model, form), parse_text(text), normal_calls(other)), kRounding);
    }
    return model;
  }

  static Attention first_in(const Model& model) {
    for (const Node& node : model.graph.nodes) {
      if (const auto attention = as_attention(node)) return *attention;
    }
    return {};
  }

  void expect_left_alone(const std::string& text) {
    Model model = parse_text(text);
    EXPECT_FALSE(restructure(model, rig.evaluator()));
  }

  Rig rig{normal_calls({1, 5, 16})};
};

// From q, k and v [n,4,t,4], with `middle` making `weights` of `scores`.
std::string attention_around(const std::string& middle, const std::string& heads = "[0,2,1,3]") {
  return strf(R"(
    x = input f32[n,t,16]; split = const i64[4] [0,0,4,4]; join = const i64[3] [0,0,16]
    r = Reshape(x, split); q = Transpose(r) perm=[0,2,1,3]; k = Transpose(r) perm=[0,2,3,1]
    v = Transpose(r) perm={}; scores = MatMul(q, k)
    {}
    mixed = MatMul(weights, v); back = Transpose(mixed) perm=[0,2,1,3]; y = Reshape(back, join)
    output y f32[n,t,16]
  )",
              heads, middle);
}

// A condition [n,1,1,t] that holds for some keys.
constexpr const char* kSomeKeys = R"(
  zero = const f32[] 0; axes = const i64[2] [1,2]; place = const i64[] 3
  feature = Gather(x, place) axis=2; high = Greater(feature, zero); some = Unsqueeze(high, axes)
)";

TEST_F(Lift, FindsHeadsAndScale) {
  const Attention attention =
      first_in(lifted("x = input f32[n,t,16]" + block_text("x", "y") + "output y f32[n,t,16]"));
  EXPECT_EQ(attention.heads, 4);
  EXPECT_EQ(attention.key_size, 4);
  EXPECT_EQ(attention.scale, 0.5);
  EXPECT_EQ(attention.mask, "");
}

TEST_F(Lift, SeesThroughASoftmaxThatWasConvertedFromAnOlderOpset) {
  const auto converted = [](int flattened_at, int axis) {
    return attention_around(strf(R"(
      shape = Shape(scores); rows = Flatten(scores) axis={}
      flat = Softmax(rows) axis={}; weights = Reshape(flat, shape)
    )",
                                 flattened_at, axis));
  };
  EXPECT_EQ(first_in(lifted(converted(3, -1))).heads, 4);
  expect_left_alone(converted(2, -1));
  expect_left_alone(converted(3, 0));
}

TEST_F(Lift, AFillThatIsExpandedToTheScoresBecomesAMask) {
  const Model model = lifted(attention_around(kSomeKeys + std::string(R"(
    shape = Shape(scores); all = Expand(some, shape); low = const f32[] -3e38
    filled = Where(all, low, scores); weights = Softmax(filled) axis=3
  )")));
  EXPECT_EQ(count_of(model, "Expand"), 0);
}

TEST_F(Lift, AMaskIsNotSpreadOverTheQueriesByATestThatAlwaysHolds) {
  const auto mask_shape = [&](int start, int least) {
    const Model model = lifted(attention_around(strf(R"({}
      start = const i64[] {}; step = const i64[] 1; least = const i64[] {}; yes = const bool[] 1
      sizes = Shape(x); second = const i64[] 1; count = Gather(sizes, second)
      end = Add(count, start); positions = Range(start, end, step)
      around = const i64[3] [0,1,3]; queries = Unsqueeze(positions, around)
      counts = GreaterOrEqual(queries, least); all = And(yes, counts); heard = And(all, some)
      low = const f32[] -3e38; mask = Where(heard, zero, low); masked = Add(scores, mask)
      weights = Softmax(masked) axis=3
    )",
                                                     kSomeKeys, start, least)));
    return observed_shapes(model, rig.evaluator()).at(first_in(model).mask);
  };
  EXPECT_EQ(mask_shape(0, 0), (Shape{2, 1, 1, 5}));
  EXPECT_EQ(mask_shape(0, 2), (Shape{2, 1, 5, 5}));
  EXPECT_EQ(mask_shape(-2, 0), (Shape{2, 1, 5, 5}));
}

TEST_F(Lift, TheGuardAgainstNanStaysOnlyWhereAMaskIsInfinite) {
  for (const std::string fill : {"-3e38", "-inf"}) {
    const std::string text = attention_around(strf(R"({}
      low = const f32[] {}; mask = Where(some, low, zero); masked = Add(scores, mask)
      soft = Softmax(masked) axis=3; bad = IsNaN(soft); weights = Where(bad, zero, soft)
    )",
                                                   kSomeKeys, fill));
    const Model model = lifted(text);
    EXPECT_EQ(first_in(model).zeroes_nan, fill == "-inf");
    const Tensor all_masked = Tensor::of({1, 2, 16}, std::vector<float>(32, 1));
    const Tensor y = rig.evaluator().open(model)({{"x", all_masked}}).at("y");
    EXPECT_THAT(y.to_floats(), testing::Each(fill == "-inf" ? 0.0F : 1.0F));
  }
}

TEST_F(Lift, SplitsAJointProjectionWithTheTokensFirst) {
  // As torch.nn.MultiheadAttention exports.
  const Model model = lifted(R"(
    x = input f32[n,5,16]; w = random f32[16,48] scale=0.3; b = random f32[48]
    wo = random f32[16,16] scale=0.3; bo = random f32[16]
    thirds = const i64[4] [5,-1,3,16]; heads = const i64[3] [5,-1,4]
    flat = const i64[2] [-1,16]; rows = const i64[3] [5,-1,16]
    i0 = const i64[] 0; i1 = const i64[] 1; i2 = const i64[] 2
    first = Transpose(x) perm=[1,0,2]; p = MatMul(first, w); s = Add(p, b); all = Reshape(s, thirds)
    q0 = Gather(all, i0) axis=2; k0 = Gather(all, i1) axis=2; v0 = Gather(all, i2) axis=2
    q1 = Reshape(q0, heads); k1 = Reshape(k0, heads); v1 = Reshape(v0, heads)
    q = Transpose(q1) perm=[1,0,2]; k = Transpose(k1) perm=[1,2,0]; v = Transpose(v1) perm=[1,0,2]
    scores = MatMul(q, k); weights = Softmax(scores) axis=2; mixed = MatMul(weights, v)
    back = Transpose(mixed) perm=[1,0,2]; matrix = Reshape(back, flat)
    o = Gemm(matrix, wo, bo) transB=1; unflat = Reshape(o, rows); y = Transpose(unflat) perm=[1,0,2]
    output y f32[n,5,16]
  )",
                             {3, 5, 16});
  EXPECT_EQ(count_of(model, "MatMul"), 4);
  EXPECT_EQ(count_of(model, "Transpose"), 0);
}

TEST_F(Lift, TakesABiasForEachHeadAndValuesThatAreMultipliedFromTheLeft) {
  // As Flax's attention is imported.
  const Model model = lifted(R"(
    x = input f32[n,t,16]; split = const i64[4] [0,0,2,8]; join = const i64[3] [0,0,16]
    w = random f32[16,16] scale=0.2; b = random f32[2,8]; p = MatMul(x, w); r = Reshape(p, split)
    s = Add(r, b); q = Transpose(r) perm=[0,2,1,3]; k = Transpose(s) perm=[0,2,3,1]
    scores = MatMul(q, k); weights = Softmax(scores) axis=3
    turned = Transpose(weights) perm=[0,1,3,2]; mixed = MatMul(k, turned)
    back = Transpose(mixed) perm=[0,3,1,2]; y = Reshape(back, join); output y f32[n,t,16]
  )");
  EXPECT_EQ(count_of(model, "Reshape"), 0);
}

TEST_F(Lift, HeadsAreNotSplitOnlyForTheirShape) {
  const Model model = lifted(attention_around(
      "weights = Softmax(scores) axis=3; sizes = Shape(k) start=-3; output sizes i64"));
  EXPECT_EQ(count_of(model, "Transpose") + count_of(model, "Reshape"), 0);
}

TEST_F(Lift, LeavesWhatOnlyLooksLikeAttention) {
  expect_left_alone(attention_around("weights = Softmax(scores) axis=2"));
  // The values' heads and features are swapped.
  expect_left_alone(attention_around("weights = Softmax(scores) axis=3", "[0,3,1,2]"));
  expect_left_alone(attention_around("weights = Softmax(scores) axis=3; output weights f32"));
  expect_left_alone(attention_around(kSomeKeys + std::string(R"(
    low = const f32[] -5; filled = Where(some, low, scores); weights = Softmax(filled) axis=3
  )")));
}

TEST_F(Lift, RefusesAGraphThatIsTooLargeToTrace) {
  std::string text = "v0 = input f32[n,t,16]\n";
  for (int i = 0; i <= 20'000; ++i) text += strf("v{} = Tanh(v{})\n", i + 1, i);
  Model model = parse_text(text + "output v20001 f32");
  EXPECT_THAT([&] { restructure(model, rig.evaluator()); }, throws<Unsupported>("20001 nodes"));
}

TEST_F(Lift, ParallelProductsBecomeOne) {
  const Model apart = lifted("x = input f32[n,t,16]" + block_text("x", "y") + "output y f32");
  Model joined = apart;
  EXPECT_EQ(merge_parallel_products(joined), 1);
  EXPECT_EQ(count_of(joined, "MatMul"), count_of(apart, "MatMul") - 2);
  EXPECT_LT(rig.error(joined, apart), kRounding);
  EXPECT_FALSE(has_parallel_products(joined.graph));
}

class PushSlices : public Lift {};

TEST_F(PushSlices, TheLastBlockComputesOneQuery) {
  for (const int position : {0, -1}) {
    const std::string text =
        "x = input f32[n,t,16]; cube = const i64[4] [0,1,1,-1]; by = const i64[1] [2]\n"
        "sums = ReduceSum(x, by); keys = Reshape(sums, cube); queries = Transpose(keys) "
        "perm=[0,1,3,2]\n"
        "bias = Mul(keys, queries)" +
        block_text("x", "a", "bias") + block_text("a", "b", "keys") + block_text("b", "c", "bias") +
        strf("pos = const i64[] {}; y = Gather(c, pos) axis=1; output y f32[n,16]", position);
    const Model model = lifted(text);
    // Four of the five tokens lose all of the last block but their keys and values.
    EXPECT_EQ(rig.multiplications(parse_text(text)) - rig.multiplications(model),
              4 * (2 * 16 * 16 + 2 * 16 * 64 + 2 * 5 * 16));
  }
}

TEST_F(PushSlices, OtherSpansCutConstantsAndColumnsToo) {
  const std::string head = R"(
    x = input f32[n,5,16]; w = random f32[16,8]; b = random f32[5,8]
    p = MatMul(x, w); s = Add(p, b); t = Tanh(s); from = const i64[1] [1]; to = const i64[1] [3]
  )";
  for (const auto& [axis, left] : {std::pair(1, 2 * 16 * 8), std::pair(2, 5 * 16 * 2)}) {
    const Model model = lifted(
        head + strf("axis = const i64[1] [{}]; y = Slice(t, from, to, axis); output y f32", axis),
        {3, 5, 16});
    EXPECT_EQ(rig.multiplications(model), left);
  }
}

TEST_F(PushSlices, StopsWherePositionsMixOrAreReadElsewhere) {
  const std::string head =
      "x = input f32[n,t,16]; w = random f32[16,8]; p = MatMul(x, w); pos = const i64[] 1\n";
  expect_left_alone(head + "s = Softmax(p) axis=1; y = Gather(s, pos) axis=1; output y f32");
  expect_left_alone(head + "y = Gather(p, pos) axis=1; z = Shape(p); output y f32, z i64");
  expect_left_alone(
      head +
      "o = const i64[] 0; y = Gather(p, pos) axis=1; z = Gather(p, o) axis=1; output y f32, z f32");
  // The other input may have one position in another call, and broadcast.
  Rig two({{{"x", normal_tensor({1, 5, 16}, 1)}, {"z", normal_tensor({1, 5, 8}, 2)}}});
  Model model = parse_text("z = input f32[n,u,8]\n" + head +
                           "s = Add(p, z); y = Gather(s, pos) axis=1; output y f32");
  EXPECT_FALSE(restructure(model, two.evaluator()));
}

}  // namespace
}  // namespace burnish
