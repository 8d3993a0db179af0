// A structural rewrite holds at every size, whatever the samples' sizes happen to be.

#include <gmock/gmock.h>

#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/prune/couplings.h"
#include "burnish/passes/tokens/padding.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

// Restructures the model on samples of the first shape, and compares it on each. Returns how many
// attentions were lifted.
size_t lifted_and_same(const std::string& text, const std::vector<Shape>& shapes) {
  Rig rig(normal_calls(shapes.front()));
  const Model source = parse_text(text);
  Model model = simplify(source, rig.evaluator()).model;
  restructure(model, rig.evaluator());
  for (const Shape& shape : shapes)
    EXPECT_LT(rig.error(model, source, normal_calls(shape)), 1e-5) << to_string(shape);
  return count_of(model, "Attention");
}

// From `rows` [.,.,16], which `split` gives four heads, to `y` of x's shape.
std::string heads_of(const std::string& rows, const std::string& split,
                     const std::string& mask = "masked = Identity(scores)") {
  return strf(R"(
    {}; split = const i64[4] {}
    r = Reshape(rows, split); q = Transpose(r) perm=[0,2,1,3]; k = Transpose(r) perm=[0,2,3,1]
    scores = MatMul(q, k); {}
    weights = Softmax(masked) axis=3; mixed = MatMul(weights, q)
    back = Transpose(mixed) perm=[0,2,1,3]; join = const i64[3] [0,-1,16]; joined = Reshape(back, join)
    shape = Shape(x); y = Reshape(joined, shape); output y f32
  )",
              rows, split, mask);
}

constexpr const char* kTokenRows = "x = input f32[n,t,16]; rows = Tanh(x)";

TEST(EverySize, WindowsAreNotTakenForTheWholeSequence) {
  const std::vector<Shape> shapes = {{1, 8, 16}, {2, 24, 16}};
  EXPECT_EQ(lifted_and_same(heads_of(kTokenRows, "[-1,8,4,4]"), shapes), 0);
  // Two chunks, and windows that a Reshape of their own has made.
  lifted_and_same(heads_of(kTokenRows, "[2,-1,4,4]"), shapes);
  const std::string windows =
      "x = input f32[n,t,16]; cut = const i64[3] [-1,8,16]; rows = Reshape(x, cut)";
  EXPECT_EQ(lifted_and_same(heads_of(windows, "[0,0,4,4]"), shapes), 1);
}

TEST(EverySize, ALengthMayEqualTheHeadCountByChance) {
  EXPECT_EQ(lifted_and_same(heads_of(kTokenRows, "[0,4,-1,4]"), {{1, 4, 16}, {2, 8, 16}}), 0);
  EXPECT_EQ(lifted_and_same(heads_of(kTokenRows, "[0,-1,4,4]"), {{1, 4, 16}, {2, 8, 16}}), 1);
}

TEST(EverySize, ASliceMayCutOnlyLongerInputs) {
  const std::string text = R"(
    x = input f32[n,t,16]; from = const i64[1] [0]; to = const i64[1] [8]; axis = const i64[1] [1]
    split = const i64[4] [0,0,4,4]; join = const i64[3] [0,0,16]; r = Reshape(x, split)
    near = Slice(r, from, to, axis); q = Transpose(r) perm=[0,2,1,3]
    k = Transpose(near) perm=[0,2,3,1]; v = Transpose(near) perm=[0,2,1,3]
    scores = MatMul(q, k); weights = Softmax(scores) axis=3; mixed = MatMul(weights, v)
    back = Transpose(mixed) perm=[0,2,1,3]; y = Reshape(back, join); output y f32
  )";
  lifted_and_same(text, {{1, 6, 16}, {2, 13, 16}});
}

TEST(EverySize, AMaskMayBeZeroOnlyForShortInputs) {
  const std::string sliding = R"(
    zero = const i64[] 0; one = const i64[] 1; reach = const i64[] 6; last = const i64[1] [1]
    sizes = Shape(x); length = Gather(sizes, one); places = Range(zero, length, one)
    column = Unsqueeze(places, last); apart = Sub(column, places); far = Greater(apart, reach)
    low = const f32[] -inf; none = const f32[] 0; mask = Where(far, low, none)
    masked = Add(scores, mask)
  )";
  EXPECT_EQ(lifted_and_same(heads_of(kTokenRows, "[0,0,4,4]", sliding), {{1, 5, 16}, {2, 20, 16}}),
            1);
}

TEST(EverySize, AnImageMayBeSquareByChance) {
  // Rows and columns change places, and back again only if there are as many of each.
  const std::string text = R"(
    x = input f32[n,h,w,16]; flat = const i64[3] [0,-1,16]; split = const i64[4] [0,-1,4,4]
    tokens = Reshape(x, flat); shape = Shape(x); image = Reshape(tokens, shape)
    turned = Transpose(image) perm=[0,2,1,3]; same = Reshape(turned, shape)
    again = Transpose(same) perm=[0,2,1,3]; r = Reshape(again, split)
    q = Transpose(r) perm=[0,2,1,3]; k = Transpose(r) perm=[0,2,3,1]
    scores = MatMul(q, k); weights = Softmax(scores) axis=3; mixed = MatMul(weights, q)
    back = Transpose(mixed) perm=[0,2,1,3]; y = Reshape(back, flat); output y f32
  )";
  EXPECT_EQ(lifted_and_same(text, {{1, 3, 3, 16}, {1, 2, 5, 16}}), 0);
}

TEST(EverySize, ANormMayRunAlongADynamicAxis) {
  const std::string text = R"(
    opset 17; x = input f32[n,4,t]; eps = const f32[] 0.001; m = ReduceMean(x) axes=[2]
    c = Sub(x, m); s = Mul(c, c); v = ReduceMean(s) axes=[2]; e = Add(v, eps); r = Sqrt(e)
    y = Div(c, r); output y f32
  )";
  lifted_and_same(text, {{1, 4, 8}, {2, 4, 11}});
}

TEST(EverySize, ASqueezeMayDropTheBatch) {
  const std::string text = R"(
    x = input f32[n,t,16]; w = random f32[16,8]; s = Squeeze(x); p = MatMul(s, w)
    m = Softmax(p) axis=-1; pos = const i64[] 0; y = Gather(m, pos) axis=1; output y f32
  )";
  lifted_and_same(text, {{2, 5, 16}, {1, 5, 16}});
}

TEST(EverySize, InputsNeedNotNameTheirAxesAlike) {
  const auto call = [](int64_t rows, int64_t masks, int64_t tokens) {
    return TensorMap{{"x", normal_tensor({rows, tokens, 16}, 1)},
                     {"m", normal_tensor({masks, 1, 1, tokens}, 2)}};
  };
  Rig rig({call(2, 2, 5)});
  const std::string text = "x = input f32[n,t,16]; m = input f32[k,1,1,u]" +
                           block_text("x", "a", "m") + block_text("a", "y", "m") + "output y f32";
  const Model model = rig.restructured(text);
  EXPECT_EQ(count_of(model, "Attention"), 2);
  EXPECT_LT(rig.error(model, parse_text(text), {call(3, 1, 7), call(1, 3, 2)}), 1e-5);
}

TEST(EverySize, PaddingStaysIfItsWeightsMayVaryByChannel) {
  Rig rig({{{"x", normal_tensor({2, 4, 16}, 1)}, {"m", normal_tensor({2, 4, 1}, 2)}}});
  const Model model =
      rig.restructured("x = input f32[n,t,16]; m = input f32[n,t,c]; mask = random f32[1,1,1,1]" +
                       block_text("x", "a", "mask") + "y = Mul(a, m); output y f32");
  EXPECT_FALSE(skip_padding(model, observed_shapes(model, rig.evaluator()), true, rig.evaluator()));
}

TEST(EverySize, ChannelsStayIfAReshapeMixesThemWithPositions) {
  for (const auto& [input, groups] : {std::pair("[n,3,1,1]", 1), std::pair("[n,3,h,w]", 0)}) {
    Rig rig(normal_calls({1, 3, 1, 1}));
    const Model model = parse_text(strf(R"(
      x = input f32{}; w = random f32[8,3,1,1]; v = random f32[8,2]; flat = const i64[2] [-1,8]
      c = Conv(x, w); r = Reshape(c, flat); y = MatMul(r, v); output y f32
    )",
                                        input));
    EXPECT_EQ(find_couplings(model, observed_shapes(model, rig.evaluator())).groups.size(), groups);
  }
}

TEST(SymbolicShapes, FollowSizesThroughArithmeticAndConvolutions) {
  const SymbolicShapes shapes = symbolic_shapes(parse_text(R"(
    x = input f32[n,3,h,w]; filters = random f32[8,3,4,4]; four = const i64[4] [1,1,4,4]
    patches = Conv(x, filters) strides=[4,4]; sizes = Shape(x); fewer = Div(sizes, four)
    grid = ConstantOfShape(fewer); flat = const i64[3] [0,8,-1]; tokens = Reshape(patches, flat)
    from = const i64[1] [0]; to = const i64[1] [512]; axis = const i64[1] [2]
    some = Slice(tokens, from, to, axis); sum = Add(some, tokens); output sum f32, grid f32
  )"));
  const Sizes& patches = shapes.at("patches");
  EXPECT_EQ(patches[2], shapes.at("grid")[2]);
  EXPECT_NE(patches[2], patches[3]);
  EXPECT_EQ(shapes.at("tokens"), (Sizes{shapes.at("x")[0], 8, patches[2] * patches[3]}));
  EXPECT_NE(shapes.at("some"), shapes.at("tokens"));
  EXPECT_EQ(shapes.at("sum"), shapes.at("tokens"));
}

}  // namespace
}  // namespace burnish
