#include <gmock/gmock.h>

#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/prune/couplings.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/passes/tokens/padding.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

// In these, @ is the query or the key, as [n,2,t,8]. `c` and `s` are the tables.
constexpr const char* kHalves = R"(
  @a = Slice(@, i0, i4, last); @b = Slice(@, i4, i8, last); @n = Neg(@b)
  @t = Concat(@n, @a) axis=3; @c = Mul(@, c); @s = Mul(s, @t); @rotated = Add(@c, @s)
)";
constexpr const char* kPairs = R"(
  @a = Slice(@, i0, i8, last, i2); @b = Slice(@, i1, i8, last, i2)
  @ac = Mul(@a, c); @bs = Mul(@b, s); @as = Mul(@a, s); @bc = Mul(@b, c)
  @even = Sub(@ac, @bs); @odd = Add(@as, @bc); @e = Unsqueeze(@even, last)
  @o = Unsqueeze(@odd, last); @both = Concat(@e, @o) axis=4; @rotated = Reshape(@both, pairs)
)";
constexpr const char* kHalfAHead = R"(
  @part, @rest = Split(@) axis=3; @a, @b = Split(@part) axis=3; @n = Neg(@b)
  @t = Concat(@n, @a) axis=3; @c = Mul(@part, c); @s = Mul(@t, s); @sum = Add(@c, @s)
  @rotated = Concat(@sum, @rest) axis=3
)";

// Angles [t, width] from the positions.
std::string angles_by_position(int width) {
  return strf(R"(
    sizes = Shape(x); count = Gather(sizes, second); length = Cast(count) to=1
    steps = Range(zero, length, one); column = Unsqueeze(steps, last)
    speeds = random f32[{}]; angles = Mul(column, speeds)
  )",
              width);
}

// Angles [n,1,t,8] from the samples.
constexpr const char* kAnglesBySample =
    "tall = Unsqueeze(x, i1); angles = Slice(tall, i0, i8, last)\n";

std::string with_name(std::string text, char mark, const std::string& name) {
  for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos;) text.replace(at, 1, name);
  return text;
}

// Blocks with a joint projection, from `x` to `b`. Keys whose first feature is low may be masked.
std::string rotary_encoder(const std::string& rotation, const std::string& angles,
                           const std::string& exit = "output b f32", bool masks = false) {
  std::string text = R"(
    x = input f32[n,t,16]; i0 = const i64[1] [0]; i1 = const i64[1] [1]; i2 = const i64[1] [2]
    i4 = const i64[1] [4]; i8 = const i64[1] [8]; last = const i64[1] [-1]
    first = const i64[] 0; second = const i64[] 1; third = const i64[] 2
    zero = const f32[] 0; one = const f32[] 1; low = const f32[] -1e30
    split = const i64[5] [0,0,3,2,8]; pairs = const i64[4] [0,0,0,8]; join = const i64[3] [0,0,16]
    flags = Gather(x, first) axis=2; hidden = Less(flags, zero); fills = Where(hidden, low, zero)
    middle = const i64[2] [1,2]; mask = Unsqueeze(fills, middle)
  )" + angles + "c = Cos(angles); s = Sin(angles)\n";
  const std::string block = R"(
    $w = random f32[16,48] scale=0.2; $p = MatMul(%, $w); $r = Reshape($p, split)
    $all = Transpose($r) perm=[2,0,3,1,4]
    $q = Gather($all, first); $k = Gather($all, second); $v = Gather($all, third)
  )" + with_name(rotation, '@', "$q") +
                            with_name(rotation, '@', "$k") + R"(
    $turned = Transpose($krotated) perm=[0,1,3,2]; $scores = MatMul($qrotated, $turned)
  )" + (masks ? "$masked = Add($scores, mask)" : "$masked = Identity($scores)") +
                            R"(
    $weights = Softmax($masked) axis=3; $mixed = MatMul($weights, $v)
    $back = Transpose($mixed) perm=[0,2,1,3]; $joined = Reshape($back, join)
    $wo = random f32[16,16] scale=0.2; $o = MatMul($joined, $wo); $ = Add($o, %)
  )";
  return text + with_name(with_name(block, '$', "a"), '%', "x") +
         with_name(with_name(block, '$', "b"), '%', "a") + exit;
}

constexpr const char* kReadsFirst = "y = Gather(b, first) axis=1; output y f32";

class Rotary : public testing::Test {
 protected:
  void expect_same(const Model& model, const std::string& text) {
    for (const Shape& shape : {Shape{1, 1, 16}, Shape{2, 2, 16}, Shape{3, 9, 16}})
      EXPECT_LT(rig.error(model, parse_text(text), normal_calls(shape, 3)), 1e-5);
  }

  size_t lifted_in(const std::string& text) {
    Model model = simplify(parse_text(text), rig.evaluator()).model;
    restructure(model, rig.evaluator());
    expect_same(model, text);
    return count_of(model, "Attention");
  }

  Rig rig{normal_calls({2, 40, 16})};
};

TEST_F(Rotary, EachSpellingIsLiftedAndAllBlocksShareTwoTables) {
  for (const std::string& text :
       {rotary_encoder(kHalves, angles_by_position(8)), rotary_encoder(kHalves, kAnglesBySample),
        rotary_encoder(kPairs, angles_by_position(4)),
        rotary_encoder(kHalfAHead, angles_by_position(4))}) {
    const Model model = rig.restructured(text);
    EXPECT_EQ(count_of(model, "Attention"), 2);
    EXPECT_EQ(count_of(model, "Tile"), 2);
    EXPECT_EQ(count_of(model, "Concat") + count_of(model, "Neg"), 0);
    expect_same(model, text);
  }
}

TEST_F(Rotary, StaysWhereHeadsHaveAnglesOfTheirOwnOrTokensMix) {
  const std::string by_head = "by = random f32[2,1,8]; angles = Identity(by)\n";
  EXPECT_EQ(lifted_in(rotary_encoder(kHalves, by_head)), 0);
  const std::string reversed = R"(
    @far = const i64[1] [-9999999999]; @t = Slice(@, last, @far, i2, last)
    @c = Mul(@, c); @s = Mul(@t, s); @rotated = Add(@c, @s)
  )";
  EXPECT_EQ(lifted_in(rotary_encoder(reversed, angles_by_position(8))), 0);
  const std::string of_another = R"(
    @t = Tanh(@); @c = Mul(@, c); @s = Mul(@t, s); @rotated = Add(@c, @s)
  )";
  EXPECT_EQ(lifted_in(rotary_encoder(of_another, angles_by_position(8))), 0);
}

TEST_F(Rotary, TokensKeepTheirPositionsWhenPaddingIsSkipped) {
  for (const std::string& text :
       {rotary_encoder(kHalves, angles_by_position(8), kReadsFirst, true),
        rotary_encoder(kHalves, kAnglesBySample, kReadsFirst, true),
        rotary_encoder(kPairs, angles_by_position(4), kReadsFirst, true)}) {
    const Model model = rig.restructured(text);
    expect_same(model, text);
    for (const bool pack : {false, true}) {
      const auto unpadded =
          skip_padding(model, observed_shapes(model, rig.evaluator()), pack, rig.evaluator());
      ASSERT_TRUE(unpadded);
      EXPECT_GT(unpadded->padding, 0.3);
      expect_same(unpadded->model, text);
    }
  }
}

TEST_F(Rotary, NoTokenIsMergedAndNoHeadIsPruned) {
  const Model model = rig.restructured(rotary_encoder(kHalves, angles_by_position(8), kReadsFirst));
  const ValueShapes shapes = observed_shapes(model, rig.evaluator());
  EXPECT_TRUE(find_token_cuts(model, shapes).cuts.empty());
  EXPECT_TRUE(find_couplings(model, shapes).groups.empty());
}

}  // namespace
}  // namespace burnish
