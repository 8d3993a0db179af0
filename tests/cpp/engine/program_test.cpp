#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "burnish/engine/partition.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/runtime/runtime.h"
#include "tests/cpp/engine/encoder.h"
#include "tests/cpp/engine/networks.h"
#include "tests/cpp/engine/stand_ins.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/rewrite.h"
#include "tests/cpp/support/transformer.h"

namespace burnish::engine {
namespace {

TEST(Engine, GivesOnnxRuntimesAnswersInFloat) {
  const auto reference = real_evaluator()->open(encoders().floats);
  for (const Model* model : {&encoders().floats, &encoders().packed}) {
    const auto program = program_of(*model);
    EXPECT_EQ(steps_of(*program, "Attention"), 2);
    for (const auto& inputs : {encoder_inputs({1}, 1), encoder_inputs({53, 2, 30}, 55),
                               encoder_inputs({9, 4}, 9, true)}) {
      const Tensor wanted = reference({{"x", inputs[0]}, {"heard", inputs[1]}}).at("y");
      EXPECT_LT(relative_error(answer(*program, inputs), wanted), 1e-5);
    }
  }
}

TEST(Engine, MergesTokensAsOnnxRuntimeDoes) {
  const auto calls = normal_calls({2, 40, 16});
  Rig rig(calls);
  const Model model = rig.restructured(
      "x = input f32[batch,tokens,16]; first = const i64[] 0\n" + block_text("x", "a") +
      block_text("a", "b") + block_text("b", "c") + "y = Gather(c, first) axis=1; output y f32");
  const Model merged = lowered(merge_tokens(model, observed_shapes(model, rig.evaluator()),
                                            {{"amid", 0.7}, {"bmid", 0.4}}, false));
  const auto program = program_of(merged);
  EXPECT_EQ(steps_of(*program, "TopK"), 2);
  EXPECT_EQ(steps_of(*program, "Attention"), 3);
  const Tensor& x = calls[0].at("x");
  const Tensor both = answer(*program, {x}, 2);
  EXPECT_LT(relative_error(both, real_evaluator()->open(merged)(calls[0]).at("y")), 1e-5);
  EXPECT_EQ(answer(*program, {x.rows(1, 1)}), both.rows(1, 1));
}

// A value that falls on another side of a step would change a few products, so this is no equality.
TEST(Engine, RoundsToInt8AsOnnxRuntimeDoes) {
  const auto program = program_of(encoders().int8);
  EXPECT_EQ(steps_of(*program, "Int8MatMul"), 12);
  EXPECT_EQ(steps_of(*program, "QuantizeRows"), 8);
  const auto inputs = encoder_inputs({7, 2, 5}, 7);
  const auto in_stock = [&](const Model& model) {
    return real_evaluator()->open(model)({{"x", inputs[0]}, {"heard", inputs[1]}}).at("y");
  };
  const Tensor rounded = in_stock(encoders().int8);
  EXPECT_LT(relative_error(answer(*program, inputs), rounded),
            relative_error(rounded, in_stock(encoders().floats)) / 4);
}

TEST(Engine, GivesASampleTheSameBitsInAnyBatchPaddingAndThreads) {
  // So many rows are run in blocks on few threads, and in phases on many.
  std::vector<int64_t> lengths(20, 31);
  lengths[3] = 13;
  for (const Model* model : {&encoders().floats, &encoders().packed, &encoders().int8}) {
    const auto program = program_of(*model);
    const Tensor alone = answer(*program, encoder_inputs({13}, 13));
    EXPECT_EQ(answer(*program, encoder_inputs({13}, 50)), alone);
    EXPECT_EQ(answer(*program, encoder_inputs({2, 13}, 17, true)).rows(1, 1), alone);
    const Tensor all = answer(*program, encoder_inputs(lengths, 33));
    EXPECT_EQ(all.rows(3, 1), alone);
    for (const size_t threads : {2, 3, 64})
      EXPECT_EQ(answer(*program, encoder_inputs(lengths, 33), threads), all);
  }
}

TEST(Engine, GivesTheSameBitsWithEveryKernelSet) {
  const auto inputs = encoder_inputs({19, 2}, 20);
  for (const Model* model : {&encoders().floats, &encoders().int8}) {
    const Tensor wanted = answer(*program_of(*model), inputs);
    for (const KernelSet& set : testable_sets())
      EXPECT_EQ(answer(*program_of(*model, set), inputs, 2), wanted) << set.name;
  }
}

TEST(Engine, GivesNaNForTheSampleThatHoldsOneAndNoOther) {
  for (const Model* model : {&encoders().floats, &encoders().int8}) {
    const auto program = program_of(*model);
    const auto inputs = encoder_inputs({4, 6, 5}, 6);
    const Tensor sound = answer(*program, inputs);
    for (const float bad : {NAN, INFINITY}) {
      std::vector<float> x = inputs[0].to_floats();
      x[(6 + 2) * 16 + 3] = bad;
      const Tensor got = answer(*program, {Tensor::of(inputs[0].shape(), x), inputs[1]});
      EXPECT_THAT(got.rows(1, 1).to_floats(), testing::Each(testing::IsNan()));
      for (const int64_t other : {0, 2}) EXPECT_EQ(got.rows(other, 1), sound.rows(other, 1));
    }
  }
}

TEST(Engine, SpreadsANaNUnderACausalMaskAlikeOnAnyThreads) {
  constexpr int64_t kTokens = 96;
  std::vector<float> mask(kTokens * kTokens);
  for (int64_t i = 0; i < std::ssize(mask); ++i)
    mask[i] = i % kTokens > i / kTokens ? -INFINITY : 0;
  Model model = parse_text("x = input f32[1,96,8]; v = input f32[1,96,8]; output y");
  model.graph.constants["mask"] = Tensor::of({kTokens, kTokens}, mask);
  model.graph.nodes = {node_of({"x", "x", "v", "mask", "y", 2, 4, 4})};
  const auto program = program_of(lowered(model));
  ASSERT_EQ(steps_of(*program, "Attention"), 1);
  const Tensor x = normal_tensor({1, kTokens, 8}, 1);
  std::vector<float> v = x.to_floats();
  v.back() = NAN;
  for (const size_t threads : {1, 2})
    EXPECT_TRUE(
        std::isnan(answer(*program, {x, Tensor::of(x.shape(), v)}, threads).to_floats()[7]));
}

TEST(Engine, ServesSeveralCallersAndAForkedChild) {
  const auto program = program_of(encoders().int8);
  const auto inputs_of = [](size_t caller) {
    return encoder_inputs({static_cast<int64_t>(3 + 5 * caller)}, 20);
  };
  std::vector<Tensor> wanted;
  for (size_t caller = 0; caller < 4; ++caller)
    wanted.push_back(answer(*program, inputs_of(caller)));
  as_callers(4, [&](size_t caller) {
    for (int call = 0; call < 10; ++call)
      EXPECT_EQ(answer(*program, inputs_of(caller), 2), wanted[caller]);
  });
  const pid_t child = fork();
  if (child == 0) _exit(answer(*program, inputs_of(2), 2) == wanted[2] ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Engine, KeepsOneArenaHoweverManyShapesItSees) {
  const auto program =
      program_of(parse_text("x = input f32[n,256]; y = Neg(x); z = Transpose(y); output z"));
  const auto call = [&](int64_t rows) {
    answer(*program, {Tensor::of<float>({rows, 256}, std::vector<float>(rows * 256))});
  };
  call(3000);
  const size_t bytes = program->arena_bytes();
  EXPECT_THAT(bytes, testing::AllOf(testing::Ge(2 * 3000 * 1024), testing::Le(8 << 20)));
  for (int64_t rows = 0; rows < 3000; rows += 311) call(rows);
  EXPECT_EQ(program->arena_bytes(), bytes);
}

TEST(Engine, KeepsNothingOfTheModelsMemory) {
  Model model = parse_text(
      "x = input f32[1,2]; w = const f32[2,2] 0; b = const f32[2] 0; y = Gemm(x, w, b); output y");
  auto file = std::make_shared<std::vector<float>>(6, 1);
  model.graph.constants = {{"w", Tensor::view(DType::f32, {2, 2}, file->data(), file)},
                           {"b", Tensor::view(DType::f32, {2}, file->data() + 4, file)}};
  const auto program = program_of(std::exchange(model, {}));
  EXPECT_EQ(file.use_count(), 1);
  std::ranges::fill(*file, 0);
  EXPECT_THAT(answer(*program, {Tensor::of<float>({1, 2}, {1, 2})}).to_floats(),
              testing::ElementsAre(4, 4));
}

TEST(Engine, NamesTheStepThatABadInputFailsAtAndServesOn) {
  const auto program =
      program_of(parse_text("ids = input i64[n]; table = const f32[3,1] [5,6,7]; y = Gather(table, "
                            "ids) @words; output y"));
  EXPECT_THAT(
      [&] { answer(*program, {Tensor::of<int64_t>({2}, {0, 3})}); },
      throws<RuntimeFailure>("Gather 'words': the index 3 is outside an axis of the size 3."));
  EXPECT_THAT([&] { answer(*program, {Tensor::of<int32_t>({1}, {0})}); },
              throws<RuntimeFailure>("'ids' is i32[1], not i64[n]"));
  EXPECT_THAT(answer(*program, {Tensor::of<int64_t>({2}, {1, -1})}).to_floats(),
              testing::ElementsAre(6, 7));
}

TEST(Engine, KnowsGeluByItsValuesAndNotALookAlike) {
  const auto gelus = [](const std::string& root) {
    return steps_of(*program_of(parse_text("x = input f32[4]; root = const f32[] " + root + R"(
      one = const f32[] 1; half = const f32[1,1] 0.5
      a = Div(x, root); b = Erf(a); c = Add(one, b); d = Mul(half, x); y = Mul(c, d); output y)")),
                    "Gelu");
  };
  EXPECT_EQ(gelus("1.4142135"), 1);
  EXPECT_EQ(gelus("1.41"), 0);
}

TEST(Partition, LeavesWhatTheEngineLacksAndRegionsWithoutAProduct) {
  const Model model = parse_text(R"(
    x = input f32[n,4]; w = random f32[4,4]
    a = Neg(x); b = Softplus(a); c = MatMul(b, w); d = Relu(c); e = Softplus(d); y = Add(e, c); output y
  )");
  const Partition parts = partition(model, [](const std::vector<std::string>& values) {
    ValueTypes types;
    for (const std::string& value : values) types[value] = DType::f32;
    return types;
  });
  ASSERT_EQ(parts.regions.size(), 1);
  EXPECT_THAT(names_of(parts.regions[0].graph.outputs), testing::ElementsAre("c", "d"));
  std::vector<std::string> ops;
  for (const Node& node : parts.rest.value().graph.nodes) ops.push_back(node.op);
  EXPECT_THAT(ops, testing::ElementsAre("Neg", "Softplus", kRegionOp, "Softplus", "Add"));
  EXPECT_TRUE(parts.rest->graph.constants.empty());
}

TEST(Partition, SuitsConvolutionsOfAtMostTwoAxes) {
  const auto suits = [](const std::string& filters) {
    return suits_engine(parse_text("x = input f32; w = random f32[2,2]; k = random f32" + filters +
                                   "; a = Conv(x, k); y = MatMul(a, w); output y"));
  };
  EXPECT_TRUE(suits("[8,3,4,4]"));
  EXPECT_FALSE(suits("[8,3,4,4,4]"));
}

}  // namespace
}  // namespace burnish::engine
