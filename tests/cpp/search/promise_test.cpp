// What the search may not ship: the held-out sequence, the samples' fitness, other sizes and noise.

#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/formats/spool.h"
#include "burnish/report/verdict.h"
#include "tests/cpp/support/search.h"

namespace burnish {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Promise : public Search {
 protected:
  static const Candidate& winner_of(const Result& result) {
    return result.candidates[result.winner];
  }

  // Samples near the axes of the first `classes` features, which classifier() tells apart.
  void draw_classes(size_t classes) {
    std::vector<float> values = normal_tensor({600, 32}, 1, 0.3).to_floats();
    for (size_t i = 0; i < 600; ++i) values[32 * i + i % classes] += 3;
    samples = samples_of({{"x", Tensor::of({600, 32}, values)}});
    options.metric = "top1";
    options.max_drop = 0.05;
  }

  static std::string classifier(const std::string& output = "y") {
    std::vector<std::string> weights(32 * 10, "0");
    for (size_t i = 0; i < 10; ++i) weights[10 * i + i] = "2";
    return "w = const f32[32,10] [" + join(weights, ",") +
           strf("]; x = input f32[n,32]; {0} = MatMul(x, w); output {0} f32[n,10]", output);
  }

  void draw_sequences() { samples = samples_of({{"x", normal_tensor({120, 8, 32}, 1)}}); }

  static constexpr const char* kPerToken =
      "x = input f32[n,t,32]; w = random f32[32,32] scale=0.2; y = MatMul(x, w); output y "
      "f32[n,t,32]";
};

TEST_F(Promise, NoAlternateIsGatedAfterAFailure) {
  options.max_drop = 0.1;
  std::vector<std::string> gated;
  bool spoiling = false;
  progress = [&](const std::string& step, size_t done, size_t total) {
    const bool gating = step.starts_with("Checking int8");
    if (gating && done == 0) gated.push_back(step);
    spoiling = gating && done < total && gated.size() == 2;
  };
  const auto fault = [&](TensorMap& outputs) {
    if (spoiling) spoil(outputs);
  };
  reference = std::make_shared<Staged>("base", 0.01, fault);
  runtimes = {reference, std::make_shared<Staged>("second", 0.006, fault),
              std::make_shared<Staged>("third", 0.004, fault)};
  const Result result = run();
  EXPECT_FALSE(winner_of(result).lossless);
  EXPECT_EQ(gated.size(), 2) << join(gated);
}

TEST_F(Promise, AnAlternateThatPassesIsShipped) {
  options.max_drop = 0.1;
  runtimes.push_back(std::make_shared<Staged>("faster", 0.006));
  const Result result = run();
  ASSERT_EQ(result.shipped.size(), 3);
  const Candidate& alternate = result.candidates[result.shipped[1].candidate];
  EXPECT_EQ(alternate.runtime, "base");
  EXPECT_TRUE(alternate.verified && !alternate.lossless);
}

TEST_F(Promise, CopiesDoNotMakeUpForTooFewSamples) {
  options.max_drop = 0.1;
  std::vector<Tensor> rows;
  for (uint64_t i = 0; i < 600; ++i) rows.push_back(normal_tensor({32}, i % 20));
  samples = samples_of({{"x", stack(rows)}});
  const Result result = run();
  EXPECT_TRUE(winner_of(result).lossless);
  EXPECT_EQ(result.copies, 580);
  EXPECT_THAT(result.notes, Contains(HasSubstr("20 distinct samples cannot show")));
}

TEST_F(Promise, NothingIsFittedToSamplesThatLackAClass) {
  for (const size_t classes : {3, 9, 10}) {
    draw_classes(classes);
    const Result result = run(classifier());
    const bool fitted = std::ranges::any_of(result.candidates, [](const Candidate& row) {
      return row.name.starts_with("int8 static");
    });
    EXPECT_EQ(fitted, classes == 10);
    EXPECT_FALSE(winner_of(result).lossless);
    if (classes < 10) {
      EXPECT_THAT(result.notes, Contains(HasSubstr(strf("only {} of the model's 10", classes))));
    }
  }
}

TEST_F(Promise, AClassifierIsKnownByItsOutputUnderAnyMetric) {
  draw_classes(3);
  options.metric = "error";
  EXPECT_THAT(run(classifier("logits")).notes, Contains(HasSubstr("only 3 of the model's 10")));
}

TEST_F(Promise, ATaggersPaddingIsNoAnswer) {
  constexpr const char* kTagger = R"(
    ids = input i64[n,t]; mask = input i64[n,t]
    table = random f32[300,32]; w = random f32[32,5]
    e = Gather(table, ids); y = MatMul(e, w); output y f32[n,t,5]
  )";
  options.metric = "top1";
  options.max_drop = 0.05;
  runtimes.push_back(std::make_shared<Staged>("wrong on padding", 0.001, [](TensorMap& outputs) {
    std::vector<float> values = outputs["y"].to_floats();
    const auto length = static_cast<size_t>(outputs["y"].shape()[1]);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] *= length == 16 && i / 5 % 16 >= 6 ? -1 : 1;
    outputs["y"] = Tensor::of(outputs["y"].shape(), values);
  }));
  for (const int64_t real : {1, 0}) {
    const auto spool = std::make_shared<Spool>();
    Random random(1);
    for (int i = 0; i < 200; ++i) {
      std::vector<int64_t> ids(16);
      std::vector<int64_t> mask(16, 1 - real);
      for (size_t at = 0; at < 6; ++at) {
        ids[at] = 1 + static_cast<int64_t>(random.below(299));
        mask[at] = real;
      }
      spool->append({{"ids", Tensor::of({16}, ids)}, {"mask", Tensor::of({16}, mask)}});
    }
    samples = spool;
    const Result result = run(kTagger);
    EXPECT_EQ(winner_of(result).runtime, "wrong on padding");
    EXPECT_LT(winner_of(result).evidence.value_or(Evidence()).changed_answers.value_or(30), 30);
  }
}

TEST_F(Promise, AVariantServesOnlyTheSizesAtWhichItHeld) {
  draw_sequences();
  runtimes.push_back(std::make_shared<Staged>("short only", 0.001, [](TensorMap& outputs) {
    if (outputs["y"].shape()[1] > 20) spoil(outputs);
  }));
  for (const std::optional<double> budget : {std::optional<double>(), std::optional(0.1)}) {
    options.max_drop = budget;
    const Result result = run(kPerToken);
    const Settings& settings = winner_of(result).settings;
    EXPECT_EQ(winner_of(result).runtime, "short only");
    EXPECT_TRUE(within_ranges(settings, {{"x", {500, 1, 32}}}));
    EXPECT_TRUE(within_ranges(settings, {{"x", {1, 16, 32}}}));
    EXPECT_FALSE(within_ranges(settings, {{"x", {1, 21, 32}}}));
    const Candidate& last = result.candidates[result.shipped.back().candidate];
    EXPECT_EQ(last.runtime, "base");
    EXPECT_TRUE(last.settings.shape_ranges.empty());
  }
}

TEST_F(Promise, AnAxisThatTheWeightsFixDoesNotHideTheOthers) {
  draw_sequences();
  runtimes.push_back(std::make_shared<Staged>("short only", 0.001, [](TensorMap& outputs) {
    if (outputs["y"].shape()[1] > 20) spoil(outputs);
  }));
  const Result result =
      run("x = input f32[n,t,c]; w = random f32[32,32]; y = MatMul(x, w); output y f32[n,t,32]");
  EXPECT_TRUE(within_ranges(winner_of(result).settings, {{"x", {1, 16, 32}}}));
  EXPECT_FALSE(within_ranges(winner_of(result).settings, {{"x", {1, 21, 32}}}));
}

TEST_F(Promise, ALossyVariantStopsAtTheLongestSizeThatWasChecked) {
  draw_sequences();
  options.max_drop = 0.1;
  const Result result = run(kPerToken);
  EXPECT_TRUE(within_ranges(winner_of(result).settings, {{"x", {1, 128, 32}}}));
  EXPECT_FALSE(within_ranges(winner_of(result).settings, {{"x", {1, 1025, 32}}}));
}

TEST_F(Promise, ImagesAreCheckedOnTheirSideAndBatchesAtALargerSize) {
  samples = samples_of({{"x", normal_tensor({40, 4, 8, 8}, 1)}});
  for (const bool in_batches : {false, true}) {
    runtimes = {base, std::make_shared<Staged>("faulty", 0.001, [&](TensorMap& outputs) {
                  const Shape& shape = outputs["y"].shape();
                  if (in_batches ? shape[0] > 4 : shape[2] > shape[3]) spoil(outputs);
                })};
    const Result result = run(
        "x = input f32[n,4,h,v]; w = random f32[4,4,1,1]; y = Conv(x, w); output y f32[n,4,h,v]");
    const Settings& settings = winner_of(result).settings;
    EXPECT_EQ(winner_of(result).runtime, "faulty");
    EXPECT_EQ(within_ranges(settings, {{"x", {1, 4, 11, 9}}}), in_batches);
    EXPECT_EQ(within_ranges(settings, {{"x", {8, 4, 8, 8}}}), !in_batches);
  }
}

TEST_F(Promise, ARaceBesideOtherWorkIsRunAgainOrSaidToBeNoisy) {
  runtimes.push_back(std::make_shared<Staged>("faster", 0.005));
  for (const int busy_races : {2, 1000}) {
    int races = 0;
    progress = [&](const std::string& step, size_t done, size_t total) {
      races +=
          done == 0 && total > 1 && step.ends_with("on faster") && !step.starts_with("Checking");
    };
    base->slowdown = [&] { return races <= busy_races ? 5 : 1; };
    int probes = 0;
    free_share = [&](int) { return ++probes <= 2 * busy_races ? 0.5 : 1; };
    const Result result = run();
    EXPECT_EQ(result.noisy, busy_races > 2);
    if (result.noisy) {
      EXPECT_THAT(verdict(result), HasSubstr("too noisy"));
    } else {
      EXPECT_DOUBLE_EQ(winner_of(result).speedup.value_or(Estimate()).value, 2);
      EXPECT_THAT(verdict(result), Not(HasSubstr("noisy")));
    }
  }
}

}  // namespace
}  // namespace burnish
