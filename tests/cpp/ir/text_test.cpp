#include "burnish/ir/text.h"

#include <gtest/gtest.h>

#include "burnish/base/error.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

TEST(Text, PrintsWhatItParsed) {
  const std::string text = R"(opset 13
opset com.microsoft 1
opset "my domain" 2
x = input f32[batch,3,?,"2 x"]
"1\x0a\"" = input bool
input = input opaque "\x00"
big = const u64[1] [18446744073709551615]
half = const f16[3] [0.5,-inf,nan]
none = const f32[0,2] []
packed = const i4[3] "!\x03"
tiny = const f32[] [1e-40]
words = const string[2] ["a","b\\"]
a, _, output = Odd(x, _, half) f=1.0 fs=[1.0,2.5] i=-1 is=[] o=opaque "z" s="e" ss=["a"] t=i8[1] [-3]
opset = com.microsoft.Gelu(a) fs=floats[] ss=strings[] @/layer.0/gelu
output, b = "my domain":"my.op"() body={
  i = input i64[]
  j = If(i) then_branch={
    output x
  }
  output j i64[]
}
output output
output b f32[n]
)";
  EXPECT_EQ(to_text(parse_text(text), {.node_names = true}), text);
}

TEST(Text, GivesEachPartItsMeaning) {
  const Model model = parse_text(R"(
    x = input f32[n,2]  # a comment
    c = const i32[2] 7; y, _ = a.b.Op(x, _,
                                      c) alpha=2.0 axes=[1,-1]
    output y, c
  )");
  EXPECT_EQ(model.opsets, (std::map<std::string, int64_t>{{"", 17}, {"a.b", 1}}));
  EXPECT_EQ(describe(model.graph.inputs.at(0)), "f32[n,2]");
  EXPECT_EQ(model.graph.constants.at("c"), Tensor::of<int32_t>({2}, {7, 7}));
  const Node& node = model.graph.nodes.at(0);
  EXPECT_EQ(node.domain, "a.b");
  EXPECT_THAT(node.inputs, testing::ElementsAre("x", "", "c"));
  EXPECT_THAT(node.outputs, testing::ElementsAre("y", ""));
  EXPECT_EQ(node.get<float>("alpha", 0), 2);
  EXPECT_THAT(node.get<Shape>("axes", {}), testing::ElementsAre(1, -1));
  EXPECT_THAT(names_of(model.graph.outputs), testing::ElementsAre("y", "c"));
}

TEST(Text, SeedsRandomConstantsByNameOrNumber) {
  const TensorMap made = parse_text(R"(
    a = random f32[99]; b = random f32[99]
    c = random f32[99] seed=3 scale=0.01 mean=5; d = random f32[99] mean=5 scale=0.01 seed=3
  )")
                             .graph.constants;
  EXPECT_EQ(made.at("a"), parse_text("a = random f32[99]").graph.constants.at("a"));
  EXPECT_NE(made.at("a"), made.at("b"));
  EXPECT_EQ(made.at("c"), made.at("d"));
  EXPECT_THAT(made.at("c").to_floats(), testing::Each(testing::FloatNear(5, 0.05F)));
}

TEST(Text, ElidesBigTensorsOnRequest) {
  EXPECT_EQ(to_text(parse_text("a = const f32[2] 1; b = const f32[3] 1"), {.max_elements = 2}),
            "a = const f32[2] [1,1]\nb = const f32[3] ...\n");
}

TEST(Text, PlacesAndExplainsErrors) {
  std::string deep;
  for (int i = 0; i < 1000; ++i) deep += "y = If(c) g={";
  const std::map<std::string, std::string> cases = {
      {"\n  x = input float[2]",
       "line 2, column 13: expected a type such as f32, but found \"float"},
      {"y = Relu(x", "line 1, column 11: expected ')', but found the end of the line"},
      {"x = input f32[-1]", "expected a size"},
      {"c = const f32[3] [1,2]", "column 18: the shape [3] needs 3 values, but the list has 2"},
      {"c = const u8[] 256", "a value does not fit u8"},
      {"c = const i4[4] \"a\"", "i4[4] needs 2 bytes, but the string has 1"},
      {"c = const f32[n] 0", "a tensor needs a type and fixed sizes"},
      {"c = const f32[9] ...", "were left out"},
      {"c = const f32[99999,99999] 0", "over the limit"},
      {"c = const f32[9999999999,9999999999] 0", "is too large"},
      {"c = const f32[] 0; c = const f32[] 1", "the constant 'c' is given twice"},
      {"c = random f32[2] size=1", "expected seed, scale or mean"},
      {"y = Op() a=1 a=2", "the attribute 'a' is given twice"},
      {"y = Op() a=\"b", "does not end on its line"},
      {"y = Op() a=\"\\q\"", "the escapes are"},
      {"y = Op() )", "expected the end of the statement"},
      {"}", "expected a statement"},
      {deep, "nest more than 64 deep"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { parse_text(entry.first); }, throws<InputError>(entry.second));
  }
}

}  // namespace
}  // namespace burnish
