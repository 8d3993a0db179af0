#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/formats/spool.h"
#include "burnish/search/winner.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/search.h"

namespace burnish {
namespace {

using testing::HasSubstr;

TEST_F(Search, WithoutABudgetNothingLossyIsTriedAndATieKeepsTheOriginal) {
  runtimes.push_back(std::make_shared<Staged>("as fast", 0.00995));
  const Result result = run();
  EXPECT_EQ(result.winner, 0);
  EXPECT_TRUE(std::ranges::all_of(result.candidates, &Candidate::lossless));
}

TEST_F(Search, ALoserThatShowsTheShorterTimeIsNotCalledSlower) {
  Result result = run();
  const auto timed = [&](double speedup, double spread, Outcome outcome, const char* reason) {
    result.candidates.push_back({.outcome = outcome,
                                 .reason = reason,
                                 .speedup = Estimate{speedup, speedup - spread, speedup + spread}});
    return result.candidates.size() - 1;
  };
  result.winner = timed(2, 0.1, Outcome::winner, "");
  const size_t behind = timed(1.9, 0.1, Outcome::lost, "slower");
  const size_t close = timed(2.05, 0.1, Outcome::lost, "slower; kept as the best on its runtime");
  const size_t ahead = timed(3, 0.1, Outcome::lost, "slower");
  timed(3.5, 0.1, Outcome::rejected, "over the budget");
  explain_close_losses(result);
  EXPECT_EQ(result.candidates[behind].reason, "slower");
  EXPECT_EQ(result.candidates[close].reason,
            "no faster, within timing noise; kept as the best on its runtime");
  EXPECT_THAT(result.candidates[ahead].reason, HasSubstr("a faster version, which then did not"));
}

TEST_F(Search, ACandidateThatCrashesOrIsWrongCostsOneRow) {
  const auto crash = [](TensorMap&) { throw RuntimeFailure("it crashed"); };
  const auto wrong_in_batches = [](TensorMap& outputs) {
    if (outputs["y"].shape()[0] > 1) spoil(outputs);
  };
  runtimes.push_back(std::make_shared<Staged>("crashes", 0.001, crash));
  runtimes.push_back(std::make_shared<Staged>("wrong", 0.001, spoil));
  runtimes.push_back(std::make_shared<Staged>("wrong in batches", 0.001, wrong_in_batches));
  runtimes.push_back(std::make_shared<Staged>("sound", 0.005));
  for (const std::optional<double> budget : {std::optional<double>(), std::optional(0.1)}) {
    options.max_drop = budget;
    const Result result = run();
    const Candidate& winner = result.candidates[result.winner];
    EXPECT_EQ(winner.runtime, "sound");
    EXPECT_EQ(winner.lossless, !budget);
    EXPECT_EQ(first_on(result, "crashes").outcome, Outcome::failed);
    EXPECT_EQ(first_on(result, "crashes").reason, "it crashed");
    EXPECT_EQ(first_on(result, "wrong").outcome, Outcome::rejected);
    EXPECT_THAT(first_on(result, "wrong in batches").reason, HasSubstr("at batch 4"));
  }
}

TEST_F(Search, TheLargestShapeIsAlwaysChecked) {
  const auto spool = std::make_shared<Spool>();
  for (int64_t i = 0; i < 120; ++i) spool->append({{"x", normal_tensor({i == 77 ? 9 : 2, 32}, i)}});
  samples = spool;
  runtimes.push_back(std::make_shared<Staged>("short only", 0.001, [](TensorMap& outputs) {
    if (outputs["y"].shape()[1] == 9) spoil(outputs);
  }));
  options.max_drop = 0.5;
  const Result result =
      run("x = input f32[n,t,32]; w = random f32[32,32] scale=0.2; y = MatMul(x, w); output y "
          "f32[n,t,32]");
  EXPECT_EQ(result.candidates[result.winner].runtime, "base");
}

TEST_F(Search, ShortQueriesAmongTheSamplesDoNotShortenWhatTheWinnerServes) {
  const auto spool = std::make_shared<Spool>();
  for (int64_t i = 0; i < 120; ++i) spool->append({{"x", normal_tensor({i % 2 ? 60 : 2, 32}, i)}});
  samples = spool;
  runtimes = {reference = std::make_shared<Staged>("base", 0.1)};
  options.max_drop = 0.5;
  for (options.seed = 0; options.seed < 4; ++options.seed) {
    const Result result =
        run("x = input f32[n,t,32]; w = random f32[32,32] scale=0.2; y = MatMul(x, w) @product; "
            "output y f32[n,t,32]");
    EXPECT_GE(result.candidates[result.winner].settings.shape_ranges.at("x").most.at(1), 180);
  }
}

TEST_F(Search, Int8WinsWithinABudgetAndIsJudgedOnUnseenSamples) {
  options.max_drop = 0.1;
  const Result result = run();
  const Candidate& winner = result.candidates[result.winner];
  EXPECT_THAT(winner.name, HasSubstr("int8"));
  EXPECT_EQ(winner.integer_share, 1);
  const Evidence evidence = winner.evidence.value_or(Evidence());
  EXPECT_TRUE(evidence.held_out);
  EXPECT_EQ(evidence.samples, 90);
  EXPECT_EQ(std::ranges::find_first_of(result.calibration, result.held_out),
            result.calibration.end());
  EXPECT_TRUE(result.candidates[result.shipped.back().candidate].lossless);
}

TEST_F(Search, TheLayerThatLosesMostStaysFloat) {
  options.max_drop = 0.05;
  // One channel of the second layer's input is huge, and its weights there are zero. They have a
  // second reader, so they cannot be smoothed.
  std::string outlier = "[1000";
  std::string mask = "[0";
  for (int i = 1; i < 64; ++i) {
    outlier += ",0";
    mask += ",1";
  }
  const Result result =
      run("outlier = const f32[1,64] " + outlier + "]; mask = const f32[64,1] " + mask + "]" + R"(
    x = input f32[n,32]
    w1 = random f32[32,64] scale=0.2
    r2 = random f32[64,64] scale=0.1
    w3 = random f32[64,16] scale=0.1
    w2 = Mul(r2, mask)
    a = MatMul(x, w1) @first
    t = Tanh(a)
    s = Add(t, outlier)
    b = MatMul(s, w2) @second
    y = MatMul(b, w3) @third
    rows = ArgMax(x) axis=1
    z = Gather(w2, rows) axis=1
    output y f32[n,16], z f32
  )");
  const Candidate& winner = result.candidates[result.winner];
  EXPECT_THAT(winner.float_layers, testing::ElementsAre("second"));
  EXPECT_NEAR(winner.integer_share.value_or(0), 3.0 / 7, 1e-9);
}

TEST_F(Search, AFloatConvolutionBeforeAnIntegerOneIsNotCountedAsInteger) {
  options.max_drop = 0.05;
  // The first channel is huge, and the first layer ignores it.
  std::vector<float> values = normal_tensor({120, 4, 4, 4}, 1).to_floats();
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i / 16 % 4 == 0 ? 1000 : 1;
  samples = samples_of({{"x", Tensor::of({120, 4, 4, 4}, values)}});
  const Result result = run(R"(
    x = input f32[n,4,4,4]
    r1 = random f32[16,4,1,1]
    mask = const f32[4,1,1] [0,1,1,1]
    w2 = random f32[12,16,1,1]
    w1 = Mul(r1, mask)
    a = Conv(x, w1) @first
    y = Conv(a, w2) @second
    output y f32[n,12,4,4]
  )");
  EXPECT_EQ(result.candidates[result.winner].integer_share, 0.75);
}

TEST_F(Search, TheRunnerUpWinsWhenTheFastestFailsOnOneHeldOutSample) {
  int calls = 0;
  runtimes.push_back(std::make_shared<Staged>("sound", 0.005));
  runtimes.push_back(std::make_shared<Staged>("rarely wrong", 0.001, [&](TensorMap& outputs) {
    if (++calls == 80) spoil(outputs);
  }));
  const Result result = run();
  EXPECT_EQ(first_on(result, "rarely wrong").outcome, Outcome::rejected);
  EXPECT_EQ(result.candidates[result.winner].runtime, "sound");
}

TEST_F(Search, AMetricFunctionThatSawNoChangeStillNeedsEnoughSamples) {
  options.metric_function = [](const TensorMap&, const TensorMap&) { return 0.0; };
  for (double budget : {0.01, 0.1}) {
    options.max_drop = budget;
    const Result result = run();
    EXPECT_EQ(result.candidates[result.winner].lossless, budget < 0.1);
  }
}

TEST_F(Search, TooFewSamplesStayLosslessAndSayHowManyWouldDo) {
  options.max_drop = 0.01;
  options.metric = "top1";
  const Result result = run();
  EXPECT_TRUE(std::ranges::all_of(result.candidates, &Candidate::lossless));
  EXPECT_THAT(result.notes,
              testing::Contains(testing::AllOf(HasSubstr("120 samples"), HasSubstr("307"))));
}

TEST_F(Search, TheUsersVerifyIsOneMoreGate) {
  options.max_drop = 0.1;
  options.verify = [](const auto& outputs, const auto& expected) {
    return outputs->size() == 90 && outputs->get(0) == expected->get(0);
  };
  runtimes.push_back(std::make_shared<Staged>("faster", 0.005));
  const Result result = run();
  EXPECT_EQ(result.candidates[result.winner].runtime, "faster");
  EXPECT_TRUE(result.candidates[result.winner].lossless);
  EXPECT_THAT(result.candidates,
              testing::Contains(testing::Field(&Candidate::reason, HasSubstr("verify"))));
}

TEST_F(Search, TheTimeLimitKeepsTheBestVerifiedResult) {
  options.max_drop = 0.1;
  runtimes.push_back(std::make_shared<Staged>("faster", 0.005));
  for (const int finished : {0, 1}) {
    int gates = 0;
    now = 0;
    progress = [&](const std::string& step, size_t done, size_t) {
      if (step.starts_with("Checking int8") && done == 5 && gates++ == finished)
        now = 1.1 * options.time_limit;
    };
    const Result result = run();
    EXPECT_EQ(result.ended_early, "time limit");
    EXPECT_EQ(result.candidates[result.winner].runtime, finished > 0 ? "faster" : "base");
    EXPECT_EQ(result.shipped.size(), 1 + finished);
    for (const Shipped& own : result.shipped)
      EXPECT_TRUE(result.candidates[own.candidate].verified);
  }
}

TEST_F(Search, AGateThatHasBegunMayEndJustPastTheLimit) {
  options.max_drop = 0.1;
  progress = [&](const std::string& step, size_t done, size_t) {
    if (step.starts_with("Checking int8") && done == 5) now = 1.01 * options.time_limit;
  };
  const Result result = run();
  EXPECT_FALSE(result.candidates[result.winner].lossless);
}

TEST_F(Search, AFaultOfOurOwnKeepsTheVerifiedWinner) {
  options.max_drop = 0.1;
  int checks = 0;
  progress = [&](const std::string& step, size_t done, size_t) {
    if (step.starts_with("Checking int8") && done == 0 && ++checks == 2)
      throw std::out_of_range("past the end");
  };
  runtimes.push_back(std::make_shared<Staged>("faster", 0.006));
  const Result result = run();
  EXPECT_THAT(result.failure, HasSubstr("past the end"));
  EXPECT_TRUE(result.candidates[result.winner].verified);
  EXPECT_NE(result.winner, 0);
}

TEST_F(Search, OnlyTheDefaultTimeLimitGrowsForASlowModel) {
  runtimes = {reference = std::make_shared<Staged>("base", 4)};
  options.max_drop = 0.1;
  const auto is_raised = testing::Contains(HasSubstr("time limit was raised"));
  const Result fitted = run();
  EXPECT_THAT(fitted.notes, is_raised);
  options.time_limit = 600;
  const Result given = run();
  EXPECT_THAT(given.notes, testing::Not(is_raised));
  EXPECT_GT(fitted.held_out.size(), given.held_out.size());
}

TEST_F(Search, AShortTimeLimitLeavesRoomForTheGate) {
  options.max_drop = 0.1;
  base->fixed_ratio = 0.9;
  // A round of a race takes as long as it does for any quick model.
  progress = [&](const std::string& step, size_t, size_t rounds) {
    if (step.starts_with("Timing") || rounds < 10) now += 0.06;
  };
  for (const double seconds : {5, 7, 9}) {
    options.time_limit = seconds;
    now = 0;
    const Result result = run();
    EXPECT_FALSE(result.candidates[result.winner].lossless) << seconds;
    EXPECT_TRUE(result.candidates[result.winner].verified) << seconds;
  }
}

TEST_F(Search, Int8GoesFirstAndLosesATieWithALosslessVersion) {
  options.max_drop = 0.1;
  const auto other = std::make_shared<Staged>("other", 0.00705);
  other->own_traits.has_static_int8 = other->own_traits.has_dynamic_int8 = false;
  runtimes.push_back(other);
  const Result result =
      run("x = input f32[n,32]; w = random f32[32,32]; y = MatMul(x, w); output y f32[n,32]");
  EXPECT_FALSE(result.candidates.at(1).lossless);
  EXPECT_EQ(result.candidates[result.winner].runtime, "other");
  EXPECT_NE(result.candidates.at(1).reason, "");
}

TEST_F(Search, AWinnerWithFixedShapesShipsWithItsDynamicTwin) {
  options.max_drop = 0.1;
  base->fixed_ratio = 0.8;
  const Result result = run();
  ASSERT_EQ(result.shipped.size(), 3);
  EXPECT_EQ(describe(result.shipped[0].accepts[0]), "f32[1,32]");
  EXPECT_EQ(describe(result.shipped[1].accepts[0]), "f32[n,32]");
  const Candidate& twin = result.candidates[result.shipped[1].candidate];
  EXPECT_EQ(twin.files, result.candidates[result.winner].files);
  EXPECT_TRUE(twin.verified);
}

class Reducing : public Search {
 protected:
  // The hidden channels are mixtures of 16 inputs, so few of them say as much as all.
  Result run_wide() {
    samples = samples_of({{"x", normal_tensor({160, 64, 16}, 1)}});
    reference = runtime;
    runtimes = {runtime};
    options.max_drop = 0.05;
    return run(R"(
      x = input f32[n,64,16]; w1 = random f32[16,512] scale=0.04; w2 = random f32[512,32] scale=0.1
      a = MatMul(x, w1); h = Tanh(a); y = MatMul(h, w2); output y f32[n,64,32]
    )");
  }

  std::shared_ptr<ByWork> runtime = std::make_shared<ByWork>();
};

TEST_F(Reducing, PruningSpendsTheBudgetAndShowsWhatLiesBeyond) {
  const Result result = run_wide();
  const Candidate& winner = result.candidates[result.winner];
  EXPECT_THAT(winner.name, HasSubstr("pruned"));
  EXPECT_EQ(winner.loses, Loses::structure);
  EXPECT_GT(winner.speedup.value_or(Estimate()).value, 1.5);
  const Evidence evidence = winner.evidence.value_or(Evidence());
  EXPECT_TRUE(evidence.held_out);
  EXPECT_THAT(evidence.drop.value_or(Estimate()).high,
              testing::AllOf(testing::Gt(0.01), testing::Le(0.05)));
}

TEST_F(Reducing, NothingIsGatedAfterAFailure) {
  int gated = 0;
  bool gating = false;
  progress = [&](const std::string& step, size_t done, size_t total) {
    gating =
        step.starts_with("Checking") && step.find("pruned") != std::string::npos && done < total;
    if (gating && done == 0) ++gated;
  };
  runtime->fault = [&](TensorMap& outputs) {
    if (gating) spoil(outputs);
  };
  const Result result = run_wide();
  EXPECT_EQ(gated, 1);
  EXPECT_TRUE(result.candidates[result.winner].lossless);
}

TEST_F(Search, AModelThatDoesNotLoadIsBadInput) {
  EXPECT_THAT([&] { run("opset acme 1; x = input f32[n,32]; y = acme.Frob(x); output y f32"); },
              throws<InputError>("model.onnx does not load", "Frob"));
}

TEST_F(Search, AnEngineShipsWithCudaForOtherShapesAndTheProcessorLast) {
  gpu_runtimes = {std::make_shared<Staged>(kCuda, 0.002),
                  std::make_shared<Staged>(kTensorRt, 0.001)};
  options.max_drop = 0.05;
  const Result result = run();
  std::vector<std::string> shipped;
  for (const Shipped& own : result.shipped) {
    const Candidate& row = result.candidates[own.candidate];
    EXPECT_TRUE(row.verified);
    shipped.push_back(row.name + " " + row.runtime);
  }
  EXPECT_THAT(shipped, testing::ElementsAre("int8 static onnxruntime-tensorrt",
                                            "original onnxruntime-cuda", "original base"));
  const Settings& engine = result.candidates[result.winner].settings;
  EXPECT_EQ(engine.shape_ranges.at("x"), (ShapeRange{{1, 32}, {1, 32}, {4, 32}}));
  EXPECT_FALSE(within_ranges(engine, {{"x", {5, 32}}}));
  EXPECT_EQ(std::ranges::count(result.candidates, "fp16", &Candidate::name), 2);
}

class OwnRuntimeFirst : public Search {
 protected:
  OwnRuntimeFirst() {
    own->own_traits = {.stock = false,
                       .has_static_int8 = false,
                       .has_dynamic_int8 = true,
                       .gains_from_fixed_shapes = false};
    own->fixed_ratio = 0.5;
    runtimes = {own, base};
  }

  std::shared_ptr<Staged> own = std::make_shared<Staged>("own", 0.002);
};

TEST_F(OwnRuntimeFirst, IsNeitherTheReferenceNorTheLastVariant) {
  const Result result = run();
  EXPECT_EQ(result.candidates.front().runtime, "base");
  EXPECT_EQ(result.candidates[result.winner].runtime, "own");
  ASSERT_EQ(result.shipped.size(), 2);
  EXPECT_EQ(result.candidates[result.shipped.back().candidate].runtime, "base");
}

TEST_F(OwnRuntimeFirst, LosesATie) {
  const auto as_fast = std::make_shared<Staged>("as fast", 0.00995);
  as_fast->own_traits = own->own_traits;
  runtimes = {as_fast, base};
  const Result result = run();
  EXPECT_EQ(result.winner, 0);
  EXPECT_EQ(first_on(result, "as fast").outcome, Outcome::lost);
}

TEST_F(OwnRuntimeFirst, GetsOnlyTheVersionsThatItsTraitsAllow) {
  options.max_drop = 0.1;
  const Result result = run();
  EXPECT_EQ(result.candidates[result.winner].runtime, "own");
  EXPECT_THAT(result.candidates[result.winner].name, HasSubstr("int8 dynamic"));
  for (const Candidate& row : result.candidates) {
    if (row.runtime != "own") continue;
    EXPECT_THAT(row.name, testing::Not(HasSubstr("static")));
    EXPECT_TRUE(row.settings.fixed_shapes.empty());
  }
}

TEST_F(OwnRuntimeFirst, IsLeftOutOfAModelThatItDoesNotSuitUnlessItIsNamed) {
  own->own_traits.suits = [](const Model&) { return false; };
  EXPECT_EQ(std::ranges::count(run().candidates, "own", &Candidate::runtime), 0);
  options.runtimes = {"own"};
  const Result result = run();
  EXPECT_EQ(result.candidates[result.winner].runtime, "own");
}

TEST_F(Search, AProviderThatTakesNoNodeDoesNotWin) {
  const auto idle = std::make_shared<Staged>(kTensorRt, 0.001);
  idle->takes_nodes = false;
  gpu_runtimes = {idle};
  const Result result = run();
  EXPECT_EQ(result.winner, 0);
  EXPECT_THAT(first_on(result, kTensorRt).reason, HasSubstr("takes none of its nodes"));
}

}  // namespace
}  // namespace burnish
