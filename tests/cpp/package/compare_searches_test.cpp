#include "burnish/package/compare_searches.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "burnish/report/report.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

struct CompareSearches : testing::Test {
  CompareSearches() {
    finished.candidates[1].speedup = {3, 2.9, 3.1};
    slower = finished;
    slower.candidates[1].name = "int8 dynamic";
    slower.candidates[1].speedup = {2, 1.9, 2.1};
  }

  bool gives_way(const Result& newer) const {
    return falls_short_of(search_report(newer), search_report(finished)) &&
           may_stand_in(search_report(finished), search_report(newer), true);
  }

  ScratchFolder scratch;
  Result finished = small_result(scratch.path());
  Result slower;
};

TEST_F(CompareSearches, KnowsEachWayThatASearchIsCutShort) {
  EXPECT_FALSE(gives_way(slower));
  const std::vector<std::function<void(Result&)>> endings = {
      [](Result& result) { result.ended_early = "interrupted"; },
      [](Result& result) { result.ended_early = "time limit"; },
      [](Result& result) { result.failure = "openvino crashed."; },
      [](Result& result) { result.skipped = {"prune"}; },
      [](Result& result) { result.candidates[0].reason = "openvino crashed (Killed)."; }};
  for (const auto& end : endings) {
    Result newer = slower;
    end(newer);
    EXPECT_TRUE(gives_way(newer));
    newer.candidates[1].speedup = {4, 3.9, 4.1};
    EXPECT_FALSE(gives_way(newer));
  }
}

TEST_F(CompareSearches, HoldsTheOlderWinnerToTheNewBudgetUnlessTheUserGaveUp) {
  slower.max_drop = 0.01;
  slower.ended_early = "time limit";
  EXPECT_FALSE(gives_way(slower));
  slower.ended_early = "interrupted";
  EXPECT_TRUE(gives_way(slower));
}

TEST_F(CompareSearches, ALossyWinnerStandsInOnlyWhileItsEvidenceHolds) {
  slower.skipped = {"prune"};
  ASSERT_TRUE(gives_way(slower));
  EXPECT_FALSE(may_stand_in(search_report(finished), search_report(slower), false));

  Result other_samples = slower;
  other_samples.sample_count += 1;
  EXPECT_FALSE(gives_way(other_samples));

  Result rejecting = slower;
  Candidate& row = rejecting.candidates.emplace_back(finished.candidates[1]);
  row.outcome = Outcome::rejected;
  row.evidence.emplace().held_out = true;
  EXPECT_FALSE(gives_way(rejecting));

  Json unpriced = search_report(finished).json;
  unpriced["candidates"][1].erase("changes_structure");
  EXPECT_FALSE(may_stand_in(read_report(unpriced), search_report(slower), true));

  other_samples.ended_early = "interrupted";
  EXPECT_TRUE(may_stand_in(read_report(unpriced), search_report(other_samples), false));
}

}  // namespace
}  // namespace burnish
