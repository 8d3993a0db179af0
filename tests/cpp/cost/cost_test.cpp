#include "burnish/cost/cost.h"

#include <gmock/gmock.h>

#include "burnish/base/error.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ModelCost cost(const std::string& text, const std::map<std::string, Shape>& shapes = {}) {
  return cost_of(parse_text(text), shapes, *real_evaluator());
}

struct Case {
  const char* name;
  const char* text;
  int64_t multiplications;
  int left_bits;
  int right_bits;
  uint64_t parameters;
};

class OperatorCost : public testing::TestWithParam<Case> {};

TEST_P(OperatorCost, IsCountedPerSample) {
  const Case& want = GetParam();
  const std::string scales = "s = const f32[] 0.1; zu = const u8[] 0; zi = const i8[] 0\n";
  for (const int64_t batch : {1, 3}) {
    const ModelCost got = cost(scales + want.text + "\noutput y", {{"n", {batch}}});
    EXPECT_THAT(got.uncounted, IsEmpty());
    EXPECT_THAT(got.notes, IsEmpty());
    EXPECT_EQ(got.multiplications, want.multiplications);
    EXPECT_EQ(got.parameters, want.parameters);
    ASSERT_THAT(got.layers, testing::Not(IsEmpty()));
    EXPECT_EQ(got.layers[0].left_bits, want.left_bits);
    EXPECT_EQ(got.layers[0].right_bits, want.right_bits);
  }
}

const Case kCases[] = {
    {"GroupedConv", R"(x = input f32[n,4,8,8]; w = random f32[6,2,3,3]; b = random f32[6]
       y = Conv(x, w, b) group=2 pads=[1,1,1,1])",
     6 * 64 * 18, 32, 32, 114},
    {"ConvTranspose", R"(x = input f32[n,4,5,5]; w = random f32[4,3,2,2]
       y = ConvTranspose(x, w) strides=[2,2])",
     100 * 12, 32, 32, 48},
    {"Qdq", R"(x = input f32[n,2,4]; w = const i8[8,3] 1; ws = random f32[3]; wz = const i8[3] 0
       b = const i32[3] 1; q = QuantizeLinear(x, s, zu); d = DequantizeLinear(q, s, zu)
       f = Flatten(d); v = DequantizeLinear(w, ws, wz) axis=1; c = DequantizeLinear(b, ws) axis=0
       y = Gemm(f, v, c))",
     24, 8, 8, 27},
    {"ClippedToFourBits", R"(x = input f32[n,8]; w = random f32[8,3]
       lo = const i8[] -8; hi = const i8[] 7; q = QuantizeLinear(w, s, zi); c = Clip(q, lo, hi)
       v = DequantizeLinear(c, s, zi); y = MatMul(x, v))",
     24, 32, 4, 24},
    {"DynamicInt8", R"(x = input f32[n,5,8]; w = const i8[8,3] 1; ws = random f32[3]
       wz = const i8[3] 0; q, qs, qz = DynamicQuantizeLinear(x); m = MatMulInteger(q, w, qz, wz)
       f = Cast(m) to=1; both = Mul(qs, ws); y = Mul(f, both))",
     120, 8, 8, 24},
    {"QLinearConv", R"(x = input u8[n,2,4,4]; w = const i8[3,2,3,3] 1; b = const i32[3] 1
       y = QLinearConv(x, s, zu, w, s, zi, s, zu, b))",
     12 * 18, 8, 8, 57},
    {"ConvInteger", "x = input u8[n,2,4,4]; w = const u8[3,2,3,3] 1; y = ConvInteger(x, w)",
     12 * 18, 8, 8, 54},
    {"QLinearMatMul", R"(x = input u8[n,8]; w = const i8[8,3] 1
       y = QLinearMatMul(x, s, zu, w, s, zi, s, zu))",
     24, 8, 8, 24},
    {"QGemm", R"(x = input u8[n,8]; w = const i8[3,8] 1
       y = com.microsoft.QGemm(x, s, zu, w, s, zi) transB=1)",
     24, 8, 8, 24},
    {"MatMulNBits", R"(x = input f32[n,32]; w = const u8[3,1,16] 1; ws = random f32[3]
       y = com.microsoft.MatMulNBits(x, w, ws) K=32 N=3 bits=4 block_size=32)",
     96, 32, 4, 96},
    {"FusedMatMul", R"(x = input f32[n,8,5]; w = random f32[8,3]
       y = com.microsoft.FusedMatMul(x, w) transA=1)",
     120, 32, 32, 24},
    {"FusedConv", R"(x = input f32[n,2,4,4]; w = random f32[3,2,3,3]
       y = com.microsoft.FusedConv(x, w) activation="Relu")",
     12 * 18, 32, 32, 54},
    {"DynamicQuantizeMatMul", R"(x = input f32[n,8]; w = const i8[8,3] 1
       y = com.microsoft.DynamicQuantizeMatMul(x, w, s))",
     24, 8, 8, 24},
    {"DynamicQuantizeLstm", R"(x = input f32[n,5,3]; t = Transpose(x) perm=[1,0,2]
       w = const i8[1,3,8] 1; r = const i8[1,2,8] 1
       ws = random f32[1]; wz = const i8[1] 0
       y = com.microsoft.DynamicQuantizeLSTM(t, w, r, _, _, _, _, _, ws, wz, ws, wz) hidden_size=2)",
     5 * 40, 8, 8, 40},
    {"TwoWayGru", R"(x = input f32[n,5,3]; t = Transpose(x) perm=[1,0,2]
       w = random f32[2,6,3]; r = random f32[2,6,2]
       _, y = GRU(t, w, r) hidden_size=2 direction="bidirectional")",
     5 * 60, 32, 32, 60},
    {"Einsum", R"(x = input f32[n,5,8]; w = random f32[8,3]; v = random f32[3,2]
       y = Einsum(x, w, v) equation="...i,ij,jk->...k")",
     5 * 24 + 5 * 6, 32, 32, 30},
    {"Attention", R"(opset 23; q = input f32[n,2,5,4]; k = input f32[n,2,7,4]
       v = input f32[n,2,7,3]; y = Attention(q, k, v))",
     2 * 5 * 7 * (4 + 3), 32, 32, 0},
    {"ProjectingAttention", R"(x = input f32[n,5,8]; w = random f32[8,24]; b = random f32[24]
       y = com.microsoft.Attention(x, w, b) num_heads=2)",
     5 * 192 + 2 * 25 * 8, 32, 32, 216},
    {"MultiHeadAttention", R"(q = input f32[n,5,8]; k = input f32[n,7,8]
       y = com.microsoft.MultiHeadAttention(q, k, k) num_heads=2)",
     2 * 35 * 8, 32, 32, 0},
    {"LoopOverASize", R"(x = input f32[n,4]; w = random f32[4,4]; one = const i64[] 1
       sizes = Shape(x); steps = Gather(sizes, one); yes = const bool[] 1
       z = Loop(steps, yes, x) body={
         i = input i64[]; on = input bool[]; v = input f32
         still = Identity(on); next = MatMul(v, w); output still bool[], next f32
       }
       y = MatMul(z, w))",
     5 * 16, 32, 32, 16},
    {"Scan", R"(x = input f32[n,6,4]; w = random f32[4,3]; u = random f32[3,2]
       z = Scan(x) num_scan_inputs=1 scan_input_axes=[1] scan_output_axes=[1] body={
         v = input f32; r = MatMul(v, w); output r f32
       }
       y = MatMul(z, u))",
     6 * 12 + 6 * 6, 32, 32, 18},
    {"IfOnASize", R"(x = input f32[n,4]; w = random f32[4,4]; one = const i64[] 1
       sizes = Shape(x); width = Gather(sizes, one); wide = Greater(width, one)
       y = If(wide) then_branch={ a = MatMul(x, w); output a f32 } else_branch={
         b = MatMul(x, w); c = MatMul(b, w); output c f32 })",
     16, 32, 32, 16},
};

INSTANTIATE_TEST_SUITE_P(All, OperatorCost, testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

TEST(Cost, CountsASharedWeightOnceAndFindsThePeak) {
  const ModelCost got = cost(R"(
    x = input f32[2,4]; w = random f32[4,6]; gain = random f32[4]
    a = MatMul(x, w) @up
    t = Transpose(w)
    b = MatMul(a, t)
    c = Add(b, x)
    y = Mul(c, gain)
    output y
  )");
  ASSERT_EQ(got.layers.size(), 2);
  EXPECT_EQ(got.layers[0].name, "up");
  EXPECT_EQ(got.layers[1].name, "b");
  EXPECT_EQ(got.layers[0].weight_bytes, 96);
  EXPECT_EQ(got.layers[1].weight_bytes, 0);
  EXPECT_EQ(got.batch, 2);
  EXPECT_EQ(got.parameters, 28);
  EXPECT_EQ(got.peak_activation_bytes, (4 + 6 + 4) * 4);
  EXPECT_EQ(bit_cost(got).memory_cost, 24 * 16);
}

TEST(Cost, TakesTheCostliestBranchAndSaysSo) {
  const ModelCost got = cost(R"(
    x = input f32[1,4]; flag = input bool[]; w = random f32[4,4]
    y = If(flag) then_branch={ a = MatMul(x, w); output a f32 } else_branch={
      b = MatMul(x, w); c = MatMul(b, w); output c f32 }
    output y
  )");
  EXPECT_EQ(got.multiplications, 32);
  EXPECT_THAT(got.notes, ElementsAre(HasSubstr("costliest branch of If 'y'")));
}

TEST(Cost, ListsWhatItLeavesOut) {
  const ModelCost got = cost(R"(
    x = input f32[1,4]; steps = input i64[]; w = random f32[4,4]
    z = Loop(steps, _, x) body={
      i = input i64[]; on = input bool[]; v = input f32
      still = Identity(on); next = MatMul(v, w); output still bool[], next f32
    }
    square = MatMul(w, w); d = Det(square)
    a = vendor.Mixer(z); y = MatMul(a, w)
    output y, d
  )");
  EXPECT_EQ(got.multiplications, 16 + 64);
  EXPECT_THAT(got.uncounted, ElementsAre(HasSubstr("steps after the first of Loop 'z'"), "Det",
                                         "vendor.Mixer", "MatMul of unknown size"));
}

TEST(Cost, AsksForADynamicSizeByName) {
  const std::string text =
      "x = input f32[b,length,4]; w = random f32[4,4]; y = MatMul(x, w); output y";
  EXPECT_THAT([&] { cost(text); }, throws<InputError>("'x'", "--shape length=SIZE"));
  EXPECT_THAT([&] { cost(text, {{"len", {3}}}); }, throws<InputError>("'len'", "'length'"));
  EXPECT_THAT([&] { cost(text, {{"x", {3, 4}}}); }, throws<InputError>("[3,4]", "f32[b,length,4]"));
  EXPECT_EQ(cost(text, {{"length", {3}}}).multiplications, 48);
  EXPECT_EQ(cost(text, {{"x", {7, 3, 4}}}).multiplications, 48);
}

}  // namespace
}  // namespace burnish
