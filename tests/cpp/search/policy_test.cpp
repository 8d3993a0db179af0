#include "burnish/search/policy/policy.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/cpp/support/search_log.h"

namespace burnish {
namespace {

// A source of 20 ms, a minute into a search of ten.
class Deciding : public testing::Test {
 protected:
  Timed& add(double merit, std::optional<double> margin, const std::string& runtime = "a") {
    return facts.candidates.emplace_back(Timed{.id = facts.candidates.size(),
                                               .kind = {runtime, false, 2},
                                               .merit = merit,
                                               .noise = 0.02,
                                               .call_seconds = 0.02 / merit,
                                               .may_challenge = true,
                                               .margin = margin});
  }
  void win(Timed& winner) {
    winner.verified = true;
    winner.may_challenge = false;
    facts.winner = winner.id;
  }
  std::optional<Step> next() const { return decide(facts, {}).step; }

  Facts facts{
      .elapsed = 60,
      .seconds_left = 540,
      .schedule = {600, 0.02, 5e7, 150, 450},
      .candidates = {{.kind = {"a"}, .noise = 0.02, .call_seconds = 0.02, .verified = true}}};
};

TEST_F(Deciding, TheFastestIsAppraisedAndThenGated) {
  add(1.5, 4);
  add(2, std::nullopt);
  EXPECT_EQ(next(), (Step{Action::appraise, 2}));
  facts.candidates[2].margin = 4;
  EXPECT_EQ(next(), (Step{Action::challenge, 2}));
  win(facts.candidates[2]);
  EXPECT_EQ(next(), std::nullopt);
}

TEST_F(Deciding, ARiskyOneWaitsForASaferOneIfThereIsTimeForBoth) {
  add(1.5, 4);
  add(2, 1);
  EXPECT_EQ(next(), (Step{Action::challenge, 1}));
  facts.seconds_left = 24;
  EXPECT_EQ(next(), (Step{Action::challenge, 2}));
}

TEST_F(Deciding, ARemedyIsForACandidateAtRisk) {
  add(2, 1);
  facts.proposals = {{{Action::remedy, 1}, {}, 1, 10}};
  EXPECT_EQ(next(), (Step{Action::remedy, 1}));
  facts.candidates[1].margin = 4;
  EXPECT_EQ(next(), (Step{Action::challenge, 1}));
}

TEST_F(Deciding, NothingHopelessIsGatedAndNothingLossyOnceTheGateHasClosed) {
  add(2, -2);
  EXPECT_EQ(next(), std::nullopt);
  facts.candidates[1].margin = 4;
  facts.gate_is_open = false;
  facts.proposals = {{{Action::attempt, 0}, {"b", false, 2}}};
  EXPECT_EQ(next(), std::nullopt);
  facts.proposals.push_back({{Action::attempt, 1}, {"b", true, 1}});
  EXPECT_EQ(next(), (Step{Action::attempt, 1}));
}

TEST_F(Deciding, AQuickSearchTunesBeforeItGates) {
  add(2, 4);
  facts.proposals = {{{Action::fix_shapes, 1}}};
  EXPECT_EQ(next(), (Step{Action::challenge, 1}));
  facts.elapsed = 10;
  EXPECT_EQ(next(), (Step{Action::fix_shapes, 1}));
}

TEST_F(Deciding, StructureIsChangedOnlyWhereTheBudgetHasRoom) {
  win(add(2, 4));
  facts.proposals = {{{Action::find_reductions, 1}}};
  facts.candidates[1].structure_margin = 3;
  EXPECT_EQ(next(), (Step{Action::find_reductions, 1}));
  facts.candidates[1].structure_margin = -2;
  EXPECT_EQ(next(), std::nullopt);
  EXPECT_THAT(decide(facts, {}).unaffordable, testing::IsEmpty());
}

TEST_F(Deciding, AVariantBesideTheWinnerThatMayFailComesLast) {
  win(add(3, 4));
  add(2, 1, "b").kind.side_bar = 1.15;
  facts.proposals = {{{Action::reduce, 1, 0}, {}, 1.1, 20}};
  EXPECT_EQ(next(), (Step{Action::reduce, 1, 0}));
  facts.proposals.clear();
  EXPECT_EQ(next(), (Step{Action::keep_beside, 2}));
}

TEST_F(Deciding, AnotherKindIsTriedForAnExportWhereTheFirstGainedLittle) {
  win(add(6, 4));
  add(1.1, std::nullopt, "b").kind.side_bar = 1.15;
  facts.schedule.source_call = 0.004;
  facts.proposals = {{{Action::attempt, 0}, {"b", false, 2, 1.15}}};
  EXPECT_EQ(next(), (Step{Action::attempt, 0}));
}

TEST_F(Deciding, WithoutATimeLimitEverythingFits) {
  win(add(2, 4));
  facts.proposals = {{{Action::fix_shapes, 1}}};
  facts.seconds_left = facts.schedule.time_limit = INFINITY;
  EXPECT_EQ(next(), (Step{Action::fix_shapes, 1}));
}

TEST_F(Deciding, WhatWouldNotFitIsNamed) {
  win(add(2, 4));
  facts.proposals = {{{Action::attempt, 0}, {"b", false, 2}}};
  facts.seconds_left = 15;
  EXPECT_EQ(next(), std::nullopt);
  EXPECT_THAT(decide(facts, {}).unaffordable, testing::ElementsAre(Action::attempt));
}

TEST_F(Deciding, ASlowerOneChallengesAWinnerThatMayNotStay) {
  add(0.3, std::nullopt, "b").kind.lossless = true;
  EXPECT_EQ(next(), std::nullopt);
  facts.winner_may_stay = false;
  EXPECT_EQ(next(), (Step{Action::challenge, 1}));
}

// Logs of real searches, made by tests/tools/log_search.cpp.
class Replay : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    std::ifstream file(std::filesystem::path(BURNISH_SOURCE_DIR) / "tests/cpp/search/logs" /
                       (std::string(GetParam()) + ".jsonl"));
    for (std::string line; std::getline(file, line);) log.push_back(nlohmann::json::parse(line));
    ASSERT_GT(log.size(), 3);
  }

  static const Timed& candidate(const Facts& facts, size_t id) {
    return *std::ranges::find(facts.candidates, id, &Timed::id);
  }

  std::vector<LoggedDecision> log;
};

// A change of the policy that is meant to decide otherwise needs new logs.
TEST_P(Replay, TheSameFactsGiveTheSameSteps) {
  for (const auto& [step, facts] : log)
    EXPECT_EQ(nlohmann::json(decide(facts, {}).step), nlohmann::json(step)) << facts.elapsed;
  EXPECT_THAT(decide(log.back().facts, {}).unaffordable, testing::IsEmpty());
}

TEST_P(Replay, WithAnyTimeLeftASafeLeadIsGatedBeforeTheTimeIsSpent) {
  int checked = 0;
  for (LoggedDecision logged : log) {
    Facts& facts = logged.facts;
    const Timed* lead = nullptr;
    for (const Timed& own : facts.candidates) {
      const double best = (lead ? *lead : candidate(facts, facts.winner)).merit;
      if (own.may_challenge && own.margin > 3 && own.merit > 1.2 * best) lead = &own;
    }
    if (!lead || !facts.gate_is_open) continue;
    const Schedule& schedule = facts.schedule;
    const double needed = schedule.race() + schedule.gate(lead->call_seconds);
    for (const double share : {0.5, 1.0, 1.02}) {
      facts.seconds_left = schedule.final_profile() + share * needed;
      EXPECT_EQ(decide(facts, {}).step.value_or(Step()).action, Action::challenge) << facts.elapsed;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

TEST_P(Replay, NothingLossyFollowsAFailure) {
  for (LoggedDecision logged : log) {
    Facts& facts = logged.facts;
    facts.gate_is_open = false;
    const auto step = decide(facts, {}).step;
    if (!step) continue;
    const auto proposal = std::ranges::find(facts.proposals, *step, &Proposal::step);
    EXPECT_TRUE(step->action == Action::attempt ? proposal->kind.lossless
                                                : candidate(facts, step->subject).kind.lossless);
    EXPECT_TRUE(step->action < Action::remedy || step->action > Action::reduce);
  }
}

INSTANTIATE_TEST_SUITE_P(Logs, Replay, testing::Values("distilbert", "resnet18"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace burnish
