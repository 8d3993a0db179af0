#include <gmock/gmock.h>

#include "burnish/base/random.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/passes/tokens/padding.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

constexpr const char* kFirstToken = "pos = const i64[] 0; y = Gather(b, pos) axis=1; output y f32";
constexpr const char* kMean = "y = ReduceMean(b) axes=[1]; output y f32";
constexpr const char* kMaskedSum = R"(
  last = const i64[1] [2]; over = const i64[1] [1]; column = Unsqueeze(m, last)
  shape = Shape(b); wide = Expand(column, shape); kept = Mul(b, wide); y = ReduceSum(kept, over)
  output y f32
)";

std::string masked_encoder(const std::string& exit) {
  return R"(
    x = input f32[n,t,16]; m = input f32[n,t]
    one = const f32[] 1; low = const f32[] -10000; axes = const i64[2] [1,2]
    off = Sub(one, m); scaled = Mul(off, low); mask = Unsqueeze(scaled, axes)
  )" + block_text("x", "a", "mask") +
         block_text("a", "b", "mask") + exit;
}

TensorMap masked_call(const Shape& sizes, const std::vector<float>& mask) {
  return {{"x", normal_tensor({sizes[0], sizes[1], 16}, mask.size())},
          {"m", Tensor::of(sizes, mask)}};
}

class Padding : public testing::TestWithParam<bool> {
 protected:
  std::optional<Unpadded> skip(const std::string& text) {
    const Model model = rig.restructured(text);
    return skip_padding(model, observed_shapes(model, rig.evaluator()), GetParam(),
                        rig.evaluator());
  }

  Rig rig{{masked_call({2, 8}, {1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0})}};
};

INSTANTIATE_TEST_SUITE_P(TrimmedOrPacked, Padding, testing::Bool());

TEST_P(Padding, AnyMaskGivesTheSameResultsWithLessWork) {
  // Holes, padding on the left, a masked first token and rows without any token all occur.
  std::vector<TensorMap> calls;
  Random random(1);
  for (int64_t i = 0; i < 40; ++i) {
    const Shape sizes = {1 + i % 3, 1 + i % 7};
    std::vector<float> mask(static_cast<size_t>(element_count(sizes)));
    for (float& flag : mask) flag = static_cast<float>(random.below(2));
    calls.push_back(masked_call(sizes, mask));
  }
  for (const char* exit : {kFirstToken, kMaskedSum}) {
    const std::string text = masked_encoder(exit) + "; output x f32";
    const Unpadded unpadded = skip(text).value_or(Unpadded());
    EXPECT_EQ(unpadded.padding, 10.0 / 16);
    const Model whole = rig.restructured(text);
    // Scores lose digits beside a fill of 10,000, in rows that have no other keys.
    EXPECT_LT(rig.error(unpadded.model, whole, calls), 1e-3);
    EXPECT_LT(rig.error(unpadded.model, parse_text(text)), 1e-5);
    EXPECT_LT(rig.multiplications(unpadded.model),
              (GetParam() ? 0.45 : 0.6) * rig.multiplications(whole));
  }
}

TEST_P(Padding, IsSkippedWhereItsQueriesAreMaskedTooAndTheMaskHasATokensShape) {
  const std::string text = R"(
    x = input f32[n,t,16]; m = input f32[n,t]
    zero = const f32[] 0; low = const f32[] -3e38; e = Tanh(x); sizes = Shape(e) end=2
    spread = Expand(m, sizes); real = Greater(spread, zero)
    across = const i64[2] [1,2]; down = const i64[2] [1,3]
    keys = Unsqueeze(real, across); queries = Unsqueeze(real, down); both = And(keys, queries)
    mask = Where(both, zero, low)
  )" + block_text("e", "a", "mask") +
                           block_text("a", "b", "mask");
  // A first token that is masked averages over all, and so needs them.
  const std::vector calls = {masked_call({2, 4}, {0, 1, 0, 0, 1, 0, 1, 0}),
                             masked_call({1, 3}, {0, 0, 0}), masked_call({1, 5}, {0, 1, 1, 0, 0})};
  for (const char* exit : {kFirstToken, kMaskedSum}) {
    const Unpadded unpadded = skip(text + exit).value_or(Unpadded());
    EXPECT_EQ(unpadded.padding, 10.0 / 16);
    EXPECT_LT(rig.error(unpadded.model, parse_text(text + exit)), 1e-5);
    EXPECT_LT(rig.error(unpadded.model, parse_text(text + exit), calls), 1e-5);
  }
}

TEST_P(Padding, StaysWhereAnOutputDependsOnIt) {
  EXPECT_FALSE(skip(masked_encoder("output b f32")));
  EXPECT_FALSE(skip(masked_encoder(kMean)));
  EXPECT_FALSE(
      skip(masked_encoder("pos = const i64[] -1; y = Gather(b, pos) axis=1; output y f32")));
  EXPECT_FALSE(skip(masked_encoder(
      block_text("b", "c") + "pos = const i64[] 0; y = Gather(c, pos) axis=1; output y f32")));
}

class MergeTokens : public testing::Test {
 protected:
  static std::string encoder(const std::string& exit) {
    return "x = input f32[n,t,16]" + block_text("x", "z") + block_text("z", "a") +
           block_text("a", "b") + exit;
  }

  // Each sample has only so many kinds of token, and the first is unique if there is one kind.
  static std::vector<TensorMap> repeating(int64_t tokens, size_t kinds) {
    std::vector<size_t> order = {1};
    while (std::ssize(order) < tokens) order.push_back(order.size() % kinds);
    return {{{"x", take(normal_tensor({2, static_cast<int64_t>(kinds) + 1, 16}, 3), 1, order)}}};
  }

  Rig rig{repeating(40, 1)};
};

TEST_F(MergeTokens, CopiesMergeWithoutAnyLoss) {
  const Model model = rig.restructured(encoder(kFirstToken));
  const ValueShapes shapes = observed_shapes(model, rig.evaluator());
  const TokenCuts found = find_token_cuts(model, shapes);
  ASSERT_EQ(found.cuts.size(), 2);
  EXPECT_EQ(found.cuts[0].value, "zmid");
  for (const bool fixed : {true, false}) {
    const Model merged = merge_tokens(model, shapes, {{"zmid", 0.5}, {"amid", 0.1}}, fixed);
    EXPECT_LT(rig.error(merged, model, repeating(fixed ? 40 : 57, 1)), 1e-5);
    EXPECT_LT(rig.multiplications(merged), 0.65 * rig.multiplications(model));
    EXPECT_GT(rig.error(merged, model, normal_calls({2, 40, 16})), 1e-3);
  }
}

TEST_F(MergeTokens, AMeanWeighsEachTokenByHowManyItStandsFor) {
  const Model model = rig.restructured(encoder(kMean));
  const Model merged =
      merge_tokens(model, observed_shapes(model, rig.evaluator()), {{"amid", 0.8}}, true);
  EXPECT_LT(rig.error(merged, model, repeating(40, 2)), 1e-5);
  EXPECT_LT(rig.multiplications(merged), 0.95 * rig.multiplications(model));
}

TEST_F(MergeTokens, NotWhereEachTokenIsAnOutput) {
  const Model model = rig.restructured(encoder("output b f32"));
  const TokenCuts found = find_token_cuts(model, observed_shapes(model, rig.evaluator()));
  EXPECT_TRUE(found.exposed);
  EXPECT_TRUE(found.cuts.empty());
}

}  // namespace
}  // namespace burnish
