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
