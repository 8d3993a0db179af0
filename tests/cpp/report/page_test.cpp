// The page's arithmetic and wording. tests/python/systems/test_report_page.py opens it in a
// browser.

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/report/figures.h"
#include "burnish/report/page/axes.h"
#include "burnish/report/page/labels.h"
#include "burnish/report/report.h"

namespace burnish::page {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Candidate timed(double speedup, std::optional<double> drop, Outcome outcome = Outcome::lost) {
  Evidence evidence{.samples = 3, .held_out = true};
  if (drop) evidence.drop = Estimate{*drop, 0.9 * *drop, 1.1 * *drop};
  return {.name = drop ? "int8" : "cleaned",
          .runtime = "onnxruntime",
          .lossless = !drop,
          .bytes = 1000,
          .outcome = outcome,
          .seconds = 0.01 / speedup,
          .speedup = Estimate{speedup, 0.9 * speedup, 1.1 * speedup},
          .evidence = evidence};
}

Result result_of(std::vector<Candidate> others = {}) {
  Result result{.source = "net.onnx",
                .candidates = {timed(1, std::nullopt), timed(2, 0.004, Outcome::winner)},
                .winner = 1,
                .shipped = {{1}, {0}},
                .max_drop = 0.01,
                .metric = "error",
                .sample_count = 4,
                .calibration = {2},
                .held_out = {0, 1, 3},
                .batches_checked = {1, 4}};
  std::ranges::move(others, std::back_inserter(result.candidates));
  return result;
}

std::string section_of(const Json& report, const std::string& id) {
  const std::string html = report_html(read_report(report), "files/a.onnx");
  const size_t start = html.find("<section id=\"" + id);
  return html.substr(start, html.find("</section>", start) - start);
}

std::vector<std::string> texts_of(const Axis& axis) {
  std::vector<std::string> texts;
  for (const Tick& tick : axis.ticks) texts.push_back(tick.text);
  return texts;
}

TEST(Axes, TimeStartsAtZeroUnlessTheTimesAreFarApart) {
  EXPECT_THAT(texts_of(time_axis(2, 6)), ElementsAre("0", "2 ms", "4 ms", "6 ms"));
  const Axis wide = time_axis(1, 100);
  EXPECT_NEAR(wide.place(10), 0.5, 1e-9);
  EXPECT_GT(wide.place(1), 0);
}

TEST(Axes, TheBudgetKeepsHalfOfTheAxis) {
  for (const double most : {0.0, 0.001, 0.015, 0.03, 0.5, 1e30}) {
    const Axis axis = drop_axis(0, most, 0.01);
    EXPECT_GE(axis.place(0.01), 0.5) << most;
    EXPECT_LT(axis.place(std::max(most, 0.01)), 1) << most;
    EXPECT_THAT(texts_of(axis), testing::IsSupersetOf({"0", "1%"})) << most;
  }
}

TEST(Axes, DropsNeedNoBudgetAndMayBeNegative) {
  EXPECT_THAT(texts_of(drop_axis(0, 0, std::nullopt)), ElementsAre("0"));
  EXPECT_EQ(drop_axis(0, 0, 0.0).place(0), 0);
  const Axis axis = drop_axis(-0.02, 0, std::nullopt);
  EXPECT_LT(axis.place(-0.01), axis.place(0));
}

TEST(Labels, GiveWayToEarlierOnesAndToTheEdges) {
  const std::vector<Mark> marks(5, {.x = 2, .y = 50, .texts = {"far too long to fit", "7"}});
  const auto labels = place_labels(marks, 100, 100);
  EXPECT_EQ(labels[0]->text, "7");
  EXPECT_GT(labels[1]->dx, 0);
  EXPECT_NE(labels[1]->dy, labels[0]->dy);
  EXPECT_FALSE(labels[4]);
}

TEST(Page, TheFrontHoldsWhatSomeBudgetWouldBuy) {
  const Result result = result_of({timed(1.5, 0.005),                          // beaten on both
                                   timed(3, 0.5, Outcome::rejected),           // over the budget
                                   timed(4, 0.001, Outcome::rejected),         // wrong otherwise
                                   timed(5, std::nullopt, Outcome::rejected),  // not lossless
                                   timed(1.2, 0.001)});
  EXPECT_THAT(
      section_of(search_report(result).json, "plot"),
      AllOf(HasSubstr(R"(plain best" id="point-1")"), HasSubstr(R"(winner best" id="point-2")"),
            HasSubstr(R"(plain" id="point-3")"), HasSubstr(R"(rejected best" id="point-4")"),
            HasSubstr(R"(rejected" id="point-5")"), HasSubstr(R"(rejected" id="point-6")"),
            HasSubstr(R"(plain best" id="point-7")"), HasSubstr(">n/a<")));
}

TEST(Page, SaysWhatWasNotMeasured) {
  Result result = result_of();
  for (Candidate& candidate : result.candidates) candidate.seconds.reset();
  Json absent = search_report(result).json;
  Json null = absent;
  for (const char* key : {"profile", "serving"}) {
    absent.erase(key);
    null[key] = nullptr;
  }
  absent["candidates"][1].erase("most_changed");
  for (const Json& report : {absent, null, verification_report(result, {"too slow"}).json}) {
    for (const char* id : {"plot", "layers", "latency", "footprint", "samples"}) {
      EXPECT_THAT(section_of(report, id), HasSubstr("ot measured")) << id;
    }
  }
}

TEST(Page, ShowsOneSideOfAProfileWithGaps) {
  Json report = search_report(result_of()).json;
  report["profile"] = Json::parse(R"({
    "before": null,
    "after": {"candidate": 1, "milliseconds": 4, "multiplications": 1810000000,
              "ceiling_milliseconds": 1, "ceilings": {"int8": 3e11}},
    "layers": [{"name": "gone", "op": "Conv", "change": "removed", "before": null, "after": null},
               {"name": "fc", "op": "Gemm", "change": "", "before": null,
                "after": {"milliseconds": null, "kernel": "QGemm", "multiplications": 512,
                          "left_bits": 8, "right_bits": null, "weight_bytes": 0}}]})");
  EXPECT_THAT(section_of(report, "layers"),
              AllOf(HasSubstr("1.81 G"), HasSubstr("25% reached"), HasSubstr("300 G in int8"),
                    HasSubstr("8\u00d7?"), HasSubstr("QGemm"), Not(HasSubstr("Before")),
                    Not(HasSubstr("nan"))));
}

TEST(Page, ClaimsOnlyTheChecksThatRan) {
  const auto checks = [](const Result& result) {
    return section_of(search_report(result).json, "checks");
  };
  Result result = result_of();
  EXPECT_THAT(checks(result), AllOf(HasSubstr("9 runs of 10"), HasSubstr("Batch sizes 1 and 4"),
                                    HasSubstr("no labels"), Not(HasSubstr("ended early"))));
  EXPECT_THAT(section_of(verification_report(result, {"wrong"}).json, "checks"),
              Not(HasSubstr("9 runs")));

  result.candidates[1] = timed(2, std::nullopt, Outcome::winner);
  result.candidates[1].settings.fixed_shapes = {{"x", {1}}};
  result.ended_early = "time limit";
  result.sample_count = 9;
  EXPECT_THAT(checks(result),
              AllOf(Not(HasSubstr("9 runs")), Not(HasSubstr("Batch sizes")),
                    HasSubstr("ended early (time limit)"), HasSubstr("5 of the 9")));
  result.random_inputs = true;
  EXPECT_THAT(checks(result), HasSubstr("The inputs were random"));
}

TEST(Page, LoadsTheBestFileWhenAFrameworkWins) {
  Result result = result_of();
  result.candidates[1].runtime = "torch";
  result.candidates[0].settings.optimize = false;
  result.shipped = {{0}};
  EXPECT_THAT(section_of(search_report(result).json, "snippet"),
              AllOf(HasSubstr("needs its framework"), HasSubstr("ORT_DISABLE_ALL")));
  result.shipped.clear();
  EXPECT_THAT(section_of(search_report(result).json, "snippet"), Not(HasSubstr("<pre>")));
}

TEST(Figures, CountsChangeUnitWhereRoundingCarries) {
  EXPECT_EQ(quantity_text(999), "999");
  EXPECT_EQ(quantity_text(999'999), "1.00 M");
}

}  // namespace
}  // namespace burnish::page
