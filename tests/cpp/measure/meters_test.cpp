#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/random.h"
#include "burnish/measure/compare.h"
#include "burnish/measure/top1.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

using testing::HasSubstr;
using Row = std::vector<double>;

Tensor row_of(const Row& values) {
  return Tensor::of<double>({1, std::ssize(values)}, values).cast(DType::f32);
}

std::string lossless_fault(const Row& got, const Row& want) {
  return compare({{"y", row_of(got)}}, {{"y", row_of(want)}}, Tolerance{1e-3, 1e-3}).fault;
}

TEST(Lossless, AtolShrinksWithASmallOutput) {
  EXPECT_EQ(lossless_fault({1, 0.0005}, {1, 0}), "");
  EXPECT_THAT(lossless_fault({0, 0}, {1e-4, 2e-4}), HasSubstr("'y' has 0 where"));
}

TEST(Lossless, NanAndInfinityOnlyWhereTheSourceHasThem) {
  EXPECT_EQ(lossless_fault({NAN, -INFINITY, 1.0001}, {NAN, -INFINITY, 1}), "");
  EXPECT_THAT(lossless_fault({NAN, 1}, {1, 1}), HasSubstr("nan"));
  EXPECT_THAT(lossless_fault({1, 1}, {NAN, 1}), HasSubstr("nan"));
}

TEST(Lossless, ShapesAndIntegersMustBeEqual) {
  EXPECT_EQ(lossless_fault({1}, {1, 1}), "'y' is f32[1,1], not f32[1,2]");
  EXPECT_EQ(compare({{"n", Tensor::scalar<int64_t>(100000)}},
                    {{"n", Tensor::scalar<int64_t>(100001)}}, Tolerance{1e-3, 1e-3})
                .fault,
            "'n' differs in 1 element");
}

TEST(ErrorMeter, VetoesRuinedScoresBesideIntactBoxes) {
  const auto meter = error_meter();
  for (int i = 0; i < 50; ++i) meter->add(row_of({600, 300, 0}), row_of({600, 300, 0.9}), {});
  const Reading reading = meter->read(0.01, 50);
  EXPECT_NEAR(reading.drop.value, 0.9 / std::hypot(600, 300), 1e-6);
  EXPECT_EQ(reading.veto, "is 100% off at index 2 of axis 1");
  EXPECT_GT(reading.forecast.bound, 0.01);
}

TEST(ErrorMeter, AMasksFillValueDoesNotDrownTheError) {
  const auto meter = error_meter();
  meter->add(row_of({-1e9, 1.5}), row_of({-1e9, 1}), {});
  EXPECT_DOUBLE_EQ(meter->read(0.01, 1).drop.value, 0.5);
}

TEST(CosineMeter, IsPerSampleAndIgnoresLength) {
  const auto meter = cosine_meter();
  meter->add(row_of({200, 0}), row_of({100, 0}), {});
  meter->add(row_of({0, 1}), row_of({1, 0}), {});
  EXPECT_DOUBLE_EQ(meter->read(0.01, 2).drop.value, 0.5);
}

TEST(ChangeMeter, CountsTheShareOfElements) {
  const auto meter = change_meter();
  meter->add(Tensor::of<int64_t>({4}, {1, 2, 3, 5}), Tensor::of<int64_t>({4}, {1, 2, 3, 4}), {});
  EXPECT_DOUBLE_EQ(meter->read(0.01, 1).drop.value, 0.25);
}

struct Trial {
  Scores scores;
  Reading reading;
};

// A source whose labels follow its own probabilities, against itself with noise on the logits.
// `head` is what the model does to its logits.
Trial top1_trial(const std::function<Row(const Row&)>& head, int64_t classes, double spread,
                 bool labelled, double noise = 1) {
  std::vector<Tensor> source;
  std::vector<Tensor> candidate;
  std::vector<std::vector<int64_t>> labels(600);
  Random random(3);
  for (auto& label : labels) {
    Row logits = normal_tensor({classes}, random.next(), spread).to_doubles();
    source.push_back(row_of(head(logits)));
    double draw = random.uniform();
    int64_t chosen = -1;
    for (double p : softmax(logits, 1)) {
      chosen += draw > 0 ? 1 : 0;
      draw -= p;
    }
    if (labelled) label = {chosen};
    for (double& logit : logits) logit += noise * random.normal();
    candidate.push_back(row_of(head(logits)));
  }
  ScoreFit fit(recognize_scores("y", source));
  for (size_t i = 0; i < labels.size(); ++i) fit.add(source[i], labels[i]);
  const auto meter = top1_meter(fit.result());
  for (size_t i = 0; i < labels.size(); ++i) meter->add(candidate[i], source[i], labels[i]);
  return {fit.result(), meter->read(0.01, labels.size())};
}

Row as_logits(const Row& logits) { return logits; }
Row as_probabilities(const Row& logits) { return softmax(logits, 1); }
Row as_log_probabilities(const Row& logits) {
  Row row = softmax(logits, 1);
  for (double& p : row) p = std::log(p);
  return row;
}

TEST(Top1, ASoftmaxAtTheEndChangesNothing) {
  for (bool labelled : {false, true}) {
    const Reading plain = top1_trial(as_logits, 10, 4, labelled).reading;
    ASSERT_GT(plain.drop.value, 0.02);
    for (const auto head : {as_probabilities, as_log_probabilities}) {
      const Reading reading = top1_trial(head, 10, 4, labelled).reading;
      EXPECT_NEAR(reading.drop.high, plain.drop.high, 1e-5);
      EXPECT_NEAR(reading.forecast.bound, plain.forecast.bound, 1e-4);
    }
  }
}

TEST(Top1, ASingleLogitOrSigmoidIsTwoClasses) {
  const double both = top1_trial(as_logits, 2, 3, false).reading.drop.value;
  ASSERT_GT(both, 0.01);
  const auto logit = [](const Row& z) { return Row{z[1] - z[0]}; };
  const auto sigmoid = [](const Row& z) { return Row{softmax(z, 1)[1]}; };
  EXPECT_NEAR(top1_trial(logit, 2, 3, false).reading.drop.value, both, 1e-5);
  EXPECT_NEAR(top1_trial(sigmoid, 2, 3, false).reading.drop.value, both, 1e-5);
}

TEST(Top1, LabelsCorrectAnOverconfidentSource) {
  const auto tripled = [](Row z) {
    for (double& logit : z) logit *= 3;
    return z;
  };
  EXPECT_NEAR(top1_trial(tripled, 10, 4, true).scores.temperature.value_or(0), 3, 0.4);
}

TEST(Top1, FlatProbabilitiesCountEveryChangedAnswer) {
  const auto [scores, reading] = top1_trial(as_logits, 10, 0.1, false, 0.02);
  EXPECT_FALSE(scores.credible);
  ASSERT_GT(reading.changed_answers, 30);
  EXPECT_DOUBLE_EQ(reading.drop.value,
                   static_cast<double>(reading.changed_answers.value_or(0)) / 600);
}

TEST(Top1, TheForecastTracksTheBound) {
  const Reading reading = top1_trial(as_logits, 10, 4, false, 0.6).reading;
  EXPECT_NEAR(reading.forecast.bound, reading.drop.high, 2 * reading.forecast.spread);
  EXPECT_LT(reading.forecast.spread, reading.drop.high / 2);
}

TEST(Top1, LabelsVetoChangesThatLookFree) {
  const auto meter = top1_meter({"y", ScoreKind::logits, 1, true});
  for (int i = 0; i < 400; ++i) {
    meter->add(row_of({i < 40 ? -0.01 : 0.01, 0}), row_of({0.01, 0}), {0});
  }
  const Reading reading = meter->read(0.01, 400);
  EXPECT_LT(reading.drop.high, 0.01);
  EXPECT_EQ(reading.veto, "loses 10% on the labels");
}

// Of 400 close calls, 12 turn from right to wrong and 4 from wrong to right.
Reading close_calls(Loses loses, bool labelled) {
  const auto meter = top1_meter({"y", ScoreKind::logits, 1, true}, loses);
  for (int i = 0; i < 400; ++i) {
    meter->add(row_of({i < 16 ? -0.01 : 0.01, 0}), row_of({0.01, 0}),
               labelled ? std::vector<int64_t>{i < 4 ? 1 : 0} : std::vector<int64_t>());
  }
  return meter->read(0.05, 400);
}

TEST(Top1, AChangeOfStructureIsPricedByTheLabelsOrInFull) {
  EXPECT_LT(close_calls(Loses::precision, true).drop.value, 0.001);
  EXPECT_DOUBLE_EQ(close_calls(Loses::structure, false).drop.value, 0.04);
  const Reading labelled = close_calls(Loses::structure, true);
  EXPECT_DOUBLE_EQ(labelled.drop.value, 0.02);
  // The mean, the unseen sample and 1.28 standard errors of sqrt(16) / 400.
  EXPECT_NEAR(labelled.drop.high, 0.02 + 0.0025 + 0.0128, 0.002);
}

TEST(Top1, PositionsWithoutALabelBesideLabelledOnesAreNoAnswers) {
  const auto meter = top1_meter({"y", ScoreKind::logits, 2, false, {}, 3});
  meter->add(Tensor::of<float>({1, 4, 2}, {1, 0, 0, 1, 0, 1, 0, 1}),
             Tensor::of<float>({1, 4, 2}, {1, 0, 1, 0, 1, 0, 1, 0}), {0, 0, -100, -100});
  const Reading reading = meter->read(0.01, 1);
  EXPECT_EQ(reading.changed_answers, 1);
  EXPECT_DOUBLE_EQ(reading.drop.value, 0.5);
}

TEST(Top1, TheClassesAreWhereTheLabelsOrTheImageLeaveThem) {
  const auto axis = [](const Shape& shape, const ShapeHints& hints) {
    return recognize_scores("y", {normal_tensor(shape, 1)}, hints).axis;
  };
  EXPECT_EQ(axis({1, 16, 16, 5}, {.label = {16, 16}}), 3);
  EXPECT_EQ(axis({1, 5, 16, 16}, {.label = {16, 16}}), 1);
  EXPECT_EQ(axis({1, 5, 40}, {.label = {40}}), 1);
  EXPECT_EQ(axis({1, 12, 16, 21}, {.inputs = {{1, 48, 64, 3}}}), 3);
  EXPECT_EQ(axis({1, 21, 12, 16}, {.inputs = {{1, 3, 48, 64}}}), 1);
  EXPECT_EQ(axis({1, 16, 16, 5}, {.inputs = {{1, 3, 64, 64}}}), 3);
  EXPECT_EQ(recognize_scores("y", {normal_tensor({1, 5, 9}, 1), normal_tensor({1, 5, 7}, 1)}).axis,
            1);
}

TEST(Top1, MasksMayBeOneHot) {
  const Scores scores{"y", ScoreKind::logits, 2, false, {}, 3};
  EXPECT_THAT(classes_of(Tensor::of<float>({2, 3}, {0, 0, 1, 0, 1, 0}), normal_tensor({1, 2, 3}, 1),
                         scores),
              testing::ElementsAre(2, 1));
}

TEST(Forecast, TellsTheSamplesThatADropWithinTheBudgetNeeds) {
  const size_t needed = samples_to_pass(forecast_answers(0.006, 0.01, 100, 400), 0.01).value_or(0);
  EXPECT_GT(forecast_answers(0.006, 0.01, 100, 400).bound, 0.01);
  EXPECT_LT(forecast_answers(0.006, 0.01, 100, needed).bound, 0.01);
  EXPECT_LT(needed, 5000);
  EXPECT_EQ(samples_to_pass(forecast_answers(0.012, 0.02, 100, 400), 0.01), std::nullopt);
}

TEST(ErrorMeter, JudgesVeryLongAxesAndSlicesThatAreSeldomOtherThanZero) {
  const auto wide = error_meter();
  Row want(70'000, 100);
  want[40'000] = want[40'001] = 1;
  Row got = want;
  got[40'000] = got[40'001] = 0;
  wide->add(row_of(got), row_of(want), {});
  EXPECT_EQ(wide->read(0.01, 1).veto, "is 100% off at index 40000 of axis 1");

  const auto sparse = error_meter();
  for (size_t i = 0; i < 40; ++i) {
    Row rare(21, 0);
    rare[0] = 1000;
    const Row lost = rare;
    rare[1 + i % 20] = 1;
    sparse->add(row_of(lost), row_of(rare), {});
  }
  EXPECT_THAT(sparse->read(0.01, 40).veto, HasSubstr("seldom other than zero"));
}

TEST(Top1, FindsTheClassesOfAModelThatSqueezesItsBatch) {
  const Scores scores = recognize_scores("y", {Tensor::of<float>({3}, {2, 5, -1})});
  EXPECT_THAT(answers_of(row_of({2, 5, -1}), scores), testing::ElementsAre(1));
}

TEST(Top1, LabelsMayBeOneHotButNotOutOfRange) {
  const Scores scores{"y", ScoreKind::logits, 1};
  const Tensor sample = row_of({3, 1, 2});
  EXPECT_THAT(classes_of(row_of({0, 0, 1}), sample, scores), testing::ElementsAre(2));
  EXPECT_THAT([&] { classes_of(Tensor::scalar<int64_t>(3), sample, scores); },
              throws<InputError>("label 3", "has 3 classes", "from 0"));
  EXPECT_THAT([&] { classes_of(Tensor::scalar(0.5), sample, scores); },
              throws<InputError>("0.5 is not a class", "--metric error"));
}

}  // namespace
}  // namespace burnish
