#include "burnish/measure/bounds.h"

#include <gtest/gtest.h>

#include <numeric>

#include "burnish/base/random.h"
#include "burnish/measure/race.h"

namespace burnish {
namespace {

std::vector<Loss> answers(size_t changed, size_t total) {
  std::vector<Loss> losses(total);
  for (size_t i = 0; i < changed; ++i) losses[i].value = 1;
  return losses;
}

TEST(Bounds, MatchClopperPearsonOnChangedAnswers) {
  EXPECT_NEAR(bounded_ratio(answers(0, 450), {1}).high, 0.00510, 0.0001);
  EXPECT_NEAR(bounded_ratio(answers(2, 450), {1}).high, 0.01178, 0.0004);
  EXPECT_NEAR(bounded_ratio(answers(10, 100), {1}).high, 0.1499, 0.003);
}

TEST(Bounds, SayHowManyAnswersABudgetNeeds) {
  EXPECT_EQ(answers_needed(0.01), 230);
  EXPECT_LE(bounded_ratio(answers(0, 235), {1}).high, 0.01);
  EXPECT_GT(bounded_ratio(answers(0, 220), {1}).high, 0.01);
}

TEST(Bounds, ACandidateJustOverTheBudgetPassesAtMostOneRunInTen) {
  Random random(7);
  int passes = 0;
  for (int run = 0; run < 150; ++run) {
    std::vector<Loss> losses(150);  // 10% of answers change, each losing half on average
    for (Loss& loss : losses) loss.value = random.uniform() < 0.1 ? random.uniform() : 0;
    passes += bounded_ratio(losses, {1}).high < 0.05 ? 1 : 0;
  }
  EXPECT_LE(passes, 15);
}

TEST(Bounds, TheMedianIntervalUsesBinomialRanks) {
  std::vector<double> values(31);
  std::iota(values.begin(), values.end(), 1);
  const Estimate median = median_with_interval(values);
  EXPECT_EQ(std::tuple(median.low, median.value, median.high), std::tuple(10, 16, 22));
  values.resize(2000);
  std::iota(values.begin(), values.end(), 1);
  const Estimate of_many = median_with_interval(values);
  EXPECT_EQ(std::tuple(of_many.low, of_many.high), std::tuple(956, 1045));
}

TEST(Race, PairingCancelsADriftingMachine) {
  int bursts = 0;
  const auto contender = [&](double seconds) -> Burst {
    return [&bursts, seconds](size_t, size_t) {
      const int round = bursts++ / 2;
      return seconds * (1 + round);
    };
  };
  Random random(1);
  Watch watch;
  const auto laps = race({contender(3), contender(1)}, 9, 1, random, watch, "");
  const Estimate ratio = speedup(laps[0], laps[1]);
  EXPECT_DOUBLE_EQ(ratio.low, 3);
  EXPECT_DOUBLE_EQ(ratio.high, 3);
}

TEST(Race, AnIntervalThatSpansOneIsATie) {
  EXPECT_TRUE(is_gain({1.1, 1.01, 1.2}));
  EXPECT_FALSE(is_gain({1.1, 0.99, 1.2}));
}

}  // namespace
}  // namespace burnish
