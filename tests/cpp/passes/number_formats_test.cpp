// float16, TensorRT's int8 and blocks of weights, each run on the processor.

#include <gmock/gmock.h>

#include "burnish/cost/multiplications.h"
#include "burnish/ir/text.h"
#include "burnish/passes/quantize/block_weights.h"
#include "burnish/passes/quantize/centre_inputs.h"
#include "burnish/passes/quantize/float16.h"
#include "burnish/passes/quantize/quantize.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

using testing::ElementsAre;

// Of the first output of the node with that name.
DType type_made_by(const Model& model, const std::string& name, Rig& rig) {
  const auto node = std::ranges::find(model.graph.nodes, name, &Node::name);
  return rig.evaluator().infer(model).at(node->outputs.at(0)).dtype;
}

TEST(Half, ABlockComputesInFloat16BetweenFloat32Ends) {
  Rig rig(normal_calls({2, 5, 16}, 4));
  const Model model =
      parse_text("x = input f32[n,t,16]\n" + block_text("x", "y") + "\noutput y f32[n,t,16]");
  const Halved halved = to_half(model, rig.evaluator(), 4);
  EXPECT_THAT(halved.float_layers, testing::IsEmpty());
  EXPECT_LT(count_of(halved.model, "Cast"), 5);
  EXPECT_LT(weight_bytes(halved.model.graph), 0.6 * static_cast<double>(weight_bytes(model.graph)));
  EXPECT_EQ(halved.model.graph.outputs, model.graph.outputs);
  EXPECT_THAT(rig.error(halved.model, model), testing::AllOf(testing::Gt(0), testing::Lt(5e-3)));
}

TEST(Half, WhatWouldOverflowOrVanishStaysFloat32) {
  Rig rig(normal_calls({4, 8}, 2));
  const Model model = parse_text(R"(
    x = input f32[n,8]
    up = random f32[8,8] scale=300
    down = random f32[8,8] scale=1e-6
    w = random f32[8,8]
    a = MatMul(x, up) @fits
    b = MatMul(a, up) @overflows
    c = MatMul(b, down) @vanishes
    y = MatMul(c, w) @fits_again
    output y f32[n,8]
  )");
  const Halved halved = to_half(model, rig.evaluator(), 2);
  EXPECT_THAT(halved.float_layers, ElementsAre("overflows", "vanishes"));
  EXPECT_EQ(type_made_by(halved.model, "fits", rig), DType::f16);
  EXPECT_EQ(type_made_by(halved.model, "overflows", rig), DType::f32);
  EXPECT_EQ(type_made_by(halved.model, "fits_again", rig), DType::f16);
  EXPECT_LT(rig.error(halved.model, model), 5e-3);
}

TEST(Half, AFillThatCalibrationNeverMetStaysFloat32UpToTheSoftmax) {
  Rig rig(normal_calls({4, 8}, 2));
  const Model model = parse_text(R"(
    x = input f32[n,8]
    w = random f32[8,8] scale=0.3
    limit = const f32[] [100]
    fill = const f32[] [-1e30]
    zero = const f32[] [0]
    scores = MatMul(x, w)
    hidden = Greater(x, limit)
    mask = Where(hidden, fill, zero)
    masked = Add(scores, mask) @masking
    p = Softmax(masked)
    y = MatMul(p, w) @mixing
    output y f32[n,8]
  )");
  const Model half = to_half(model, rig.evaluator(), 2).model;
  EXPECT_EQ(type_made_by(half, "masking", rig), DType::f32);
  EXPECT_EQ(type_made_by(half, "mixing", rig), DType::f16);
  const TensorMap all_hidden = {{"x", Tensor::of<float>({1, 8}, std::vector<float>(8, 200))}};
  EXPECT_LT(rig.error(half, model, {all_hidden}), 5e-3);
}

TEST(Half, SuchAFillIsFollowedThroughWhateverMovesData) {
  Rig rig(normal_calls({4, 8}, 2));
  for (const std::string moved : {"moved = Flatten(mask)", "moved = Gather(mask, twice)",
                                  "top, moved = Split(mask)", "moved = Neg(negated)"}) {
    const Model model = parse_text(R"(
      x = input f32[4,8]; w = random f32[8,8] scale=0.3; twice = const i64[2] [0,0]
      limit = const f32[] 100; fill = const f32[] -1e30; zero = const f32[] 0
      hidden = Greater(x, limit); mask = Where(hidden, fill, zero); negated = Neg(mask)
      axes = const i64[1] 1; scores = MatMul(x, w); rows = Unsqueeze(scores, axes)
    )" + moved + "; masked = Add(rows, moved) @masking; y = Softmax(masked); output y f32");
    const Model half = to_half(model, rig.evaluator(), 2).model;
    EXPECT_EQ(type_made_by(half, "masking", rig), DType::f32) << moved;
    const TensorMap all_hidden = {{"x", Tensor::of<float>({4, 8}, std::vector<float>(32, 200))}};
    EXPECT_LT(rig.error(half, model, {all_hidden}), 5e-3) << moved;
  }
}

TEST(SymmetricInt8, HasOnlySignedBytesWithAZeroPointOfZero) {
  Rig rig(normal_calls({2, 4, 8, 8}, 4));
  const Model model = parse_text(R"(
    x = input f32[n,4,8,8]
    w1 = random f32[8,4,3,3] scale=0.2
    b1 = random f32[8]
    w2 = random f32[5,8] scale=0.3
    b2 = random f32[5]
    c = Conv(x, w1, b1)
    r = Relu(c)
    p = GlobalAveragePool(r)
    f = Flatten(p)
    y = Gemm(f, w2, b2) transB=1
    output y f32[n,5]
  )");
  const ValueShapes shapes = product_shapes(model, rig.evaluator());
  const auto layers = find_layers(model.graph, shapes);
  Quantizer quantizer(model, layers, calibrate(model, layers, shapes, rig.evaluator(), 4));
  const Model int8 = quantizer.quantize(
      {.layers = {Precision::static_int8, Precision::static_int8}, .symmetric = true});
  EXPECT_EQ(count_of(int8, "QuantizeLinear"), 2);
  EXPECT_EQ(count_of(int8, "DequantizeLinear"), 4);
  for (const Node& node : int8.graph.nodes) {
    if (!node.op.ends_with("uantizeLinear")) continue;
    const Tensor& zeros = int8.graph.constants.at(node.inputs[2]);
    EXPECT_EQ(zeros.dtype(), DType::i8);
    EXPECT_THAT(zeros.to_ints(), testing::Each(0));
  }
  EXPECT_LT(rig.error(int8, model), 0.02);
}

// One input channel is large and constant. Its width fills no block.
constexpr const char* kOffset = R"(
  x = input f32[n,t,150]
  places = random f32[150]
  w = random f32[150,24] scale=0.1
  v = random f32[24,150] scale=0.1
  b = random f32[24]
  five = const f32[] [5]
  offset = Pow(places, five)
  h = Add(x, offset)
  a = MatMul(h, w)
  first = Add(a, b)
  vt = Transpose(v)
  second = MatMul(h, vt)
  output first f32[n,t,24], second f32[n,t,24]
)";

TEST(Centring, ChangesNoOutputAndSparesRoundedWeightsTheMean) {
  Rig rig(normal_calls({2, 16, 150}, 4));
  const Model model = parse_text(kOffset);
  const Model centred = centre_inputs(model, rig.evaluator(), 4);
  EXPECT_EQ(count_of(centred, "Sub"), 1);
  EXPECT_LT(rig.error(centred, model), 1e-5);
  EXPECT_LT(4 * rig.error(quantize_blocks(centred, 4), model),
            rig.error(quantize_blocks(model, 4), model));
}

// As a language model's first token does, one row in each call dwarfs the others in one channel.
TEST(Centring, IsNotLedAstrayByAHugeRowAndRotatesWithoutChangingAnOutput) {
  Rig rig(normal_calls({32, 96}, 4));
  Model model = parse_text(R"(
    x = input f32[32,96]; spike = const f32[32,96] 0; u = Add(x, spike); w = random f32[96,40]
    v = random f32[24,96]; a = MatMul(u, w); b = Gemm(u, v) transB=1
    from = const i64[1] [1]; to = const i64[1] [32]; y = Slice(a, from, to); z = Slice(b, from, to)
    output y f32[31,40], z f32[31,24]
  )");
  std::vector<float> spike(size_t{32} * 96);
  spike[5] = 20000;
  model.graph.constants["spike"] = Tensor::of({32, 96}, spike);
  const Model rotated = centre_inputs(model, rig.evaluator(), 4, true);
  EXPECT_EQ(rotated.graph.constants.at("hadamard").shape(), (Shape{32, 32}));
  EXPECT_LT(rig.error(rotated, model), 1e-5);
  EXPECT_LT(rig.error(quantize_blocks(rotated, 8), model), 0.02);
}

TEST(Centring, TakesOutWhatAllWordsHaveInCommon) {
  Rig rig(normal_calls({8, 64}, 4));
  const Model model = parse_text(R"(
    x = input f32[n,64]; words = random f32[256,64] mean=3 scale=0.1; at = ArgMax(x) axis=1 keepdims=0
    rows = Gather(words, at); logits = Gemm(x, words) transB=1; y = Softmax(logits)
    output y f32[n,256], rows f32[n,64]
  )");
  const Model centred = centre_inputs(model, rig.evaluator(), 4);
  EXPECT_TRUE(centred.graph.constants.contains("words/centred"));
  EXPECT_LT(rig.error(centred, model), 1e-4);
  EXPECT_LT(4 * rig.error(quantize_blocks(centred, 8), model),
            rig.error(quantize_blocks(model, 8), model));
}

TEST(Blocks, EachBitOfTheWeightsCounts) {
  Rig rig(normal_calls({2, 16, 150}));
  const Model model = parse_text(kOffset);
  const Model int8 = quantize_blocks(model, 8);
  EXPECT_EQ(count_of(int8, "MatMul"), 0);
  EXPECT_LT(rig.error(int8, model), 0.02);
  EXPECT_THAT(rig.error(quantize_blocks(model, 4), model),
              testing::AllOf(testing::Gt(0.03), testing::Lt(0.15)));
}

}  // namespace
}  // namespace burnish
