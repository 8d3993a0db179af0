#include "burnish/report/report.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/report/figures.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

Result classifier_result() {
  Result result{.source = "net.onnx",
                .inputs = {{"x", DType::f32, std::vector<Dim>{{-1, "batch"}, {3, ""}}}},
                .winner = 2,
                .max_drop = 0.01,
                .metric = "top1",
                .temperature = 1.5,
                .sample_count = 4,
                .labelled = true,
                .calibration = {2},
                .held_out = {0, 1, 3},
                .hardware = {"x86_64", "Some CPU", {"avx2"}, 2}};
  const Evidence held_out{.samples = 450,
                          .held_out = true,
                          .drop = Estimate{0.0031, 0.0012, 0.0052},
                          .changed_answers = 5,
                          .labelled_drop = Estimate{-0.002, -0.01, 0.006}};
  result.candidates = {
      {.name = "original",
       .runtime = "onnxruntime",
       .settings = {.threads = 2},
       .bytes = 46'800'000,
       .outcome = Outcome::lost,
       .reason = "slower",
       .seconds = 0.0217,
       .verified = true},
      {.name = "int8 dynamic",
       .runtime = "onnxruntime",
       .settings = {.threads = 1},
       .lossless = false,
       .bytes = 11'700'000,
       .outcome = Outcome::rejected,
       .reason = "over the budget",
       .evidence = Evidence{.samples = 150, .drop = Estimate{0.059, 0.048, 0.07}}},
      {.name = "int8 static",
       .runtime = "openvino",
       .settings = {.threads = 2, .precision = "bf16", .fixed_shapes = {{"x", {1, 3}}}},
       .lossless = false,
       .bytes = 11'800'000,
       .outcome = Outcome::winner,
       .seconds = 0.0108,
       .speedup = Estimate{2.01, 1.97, 2.05},
       .evidence = held_out,
       .verified = true,
       .integer_share = 0.98},
      {.name = "cleaned", .outcome = Outcome::failed, .reason = "could not be built"}};
  return result;
}

std::string text_of(const Result& result) { return report_text(search_report(result)); }

TEST(Report, PrintsTheTableAndTheVerdict) {
  Result result = classifier_result();
  result.notes = {"Some inputs were converted."};
  EXPECT_EQ(
      text_of(result),
      R"(net.onnx on Some CPU
4 labelled samples (1 for calibration, 3 held out), batch 1, 2 threads, top1 budget 1%

  Candidate     Runtime                 Time  Speed-up            Drop                    Size  Why it lost
  ------------  -------------------  -------  ------------------  -------------------  -------  -----------
  original      onnxruntime          21.7 ms  baseline            lossless             46.8 MB  slower
  int8 dynamic  onnxruntime 1t             -  -                   5.90% [4.80, 7.00]*  11.7 MB  over the budget
> int8 static   openvino fixed bf16  10.8 ms  2.01x [1.97, 2.05]  0.31% [0.12, 0.52]   11.8 MB  winner
  cleaned       -                          -  -                   -                          -  could not be built

  Speed-ups have 95% intervals.  Drops have one-sided 90% bounds.
  * On the calibration samples only.  Nt: N threads.  fixed: compiled for the timed shapes.

Note: Some inputs were converted.

)"
      "The winner is 'int8 static' on openvino in bf16: 2.01x as fast as the original (10.8 ms "
      "against 21.7 ms). Accuracy drops 0.31% on 450 held-out samples. On new data that is at most "
      "0.52%, with 90% confidence; the budget is 1%. Against your labels it scores 0.20% better "
      "than "
      "the original. The predicted class changes for 5 of 450 samples.\n");
}

TEST(Report, BrieflyShowsOnlyTheCandidatesThatExplainTheChoice) {
  Result result = classifier_result();
  result.candidates[0].speedup = Estimate{1, 1, 1};
  const auto add = [&](const char* name, const char* runtime, double speedup, bool lossless) {
    result.candidates.push_back({.name = name,
                                 .runtime = runtime,
                                 .settings = {.threads = 2},
                                 .lossless = lossless,
                                 .outcome = Outcome::lost,
                                 .reason = "slower",
                                 .seconds = 0.0217 / speedup,
                                 .speedup = Estimate{speedup, speedup, speedup},
                                 .verified = true});
  };
  add("cleaned", "openvino", 1.2, true);
  add("cleaned", "burnish", 1.1, true);
  add("int8 static", "onnxruntime", 1.8, false);
  add("int8 mixed", "onnxruntime", 1.5, false);
  result.candidates[1].seconds = 0.007;
  result.candidates[1].speedup = Estimate{3.1, 3, 3.2};
  EXPECT_EQ(report_brief(search_report(result)), R"(net.onnx on Some CPU
4 labelled samples (1 for calibration, 3 held out), batch 1, 2 threads, top1 budget 1%

  Candidate     Runtime                   Time  Speed-up      Drop  Result
  ------------  ---------------------  -------  --------  --------  ------
  original      onnxruntime            21.7 ms     1.00x  lossless  slower
  cleaned       openvino               18.1 ms     1.20x  lossless  slower
  int8 static   onnxruntime            12.1 ms     1.80x         -  slower
> int8 static   openvino bf16          10.8 ms     2.01x     0.31%  winner
  int8 dynamic  onnxruntime, 1 thread  7.00 ms     3.10x     5.90%  over the budget
  3 more: see --verbose, or report.html in the package.

The winner is 'int8 static' on openvino in bf16: 2.01x as fast as the original (10.8 ms against 21.7 ms).
Accuracy drops 0.31% on 450 held-out samples.
On new data that is at most 0.52%, with 90% confidence; the budget is 1%.
Against your labels it scores 0.20% better than the original.
The predicted class changes for 5 of 450 samples.
)");
}

TEST(Report, SaysWhatItCountsAndWhyABoundIsWide) {
  Result result = classifier_result();
  Evidence& evidence = result.candidates[2].evidence.value();
  evidence.answers = 450;
  EXPECT_THAT(text_of(result), Not(HasSubstr("That bound is wide")));
  evidence.answers = 9000;
  evidence.drop = Estimate{0.00005, 0.00002, 0.0091};
  EXPECT_THAT(text_of(result), HasSubstr("That bound is wide because so few samples"));
  EXPECT_THAT(text_of(result), HasSubstr("changes for 5 of their 9000 tokens or pixels."));
  result.metric = "ndcg";
  evidence.answers = 225;
  evidence.kept = {{"neighbours", 0.94}, {"first hits", 0.88}};
  EXPECT_THAT(text_of(result), HasSubstr("nDCG@10 drops 0.005% on 225 held-out queries."));
  EXPECT_THAT(text_of(result), HasSubstr("94% of the neighbours and 88% of the first hits stay"));
  evidence.drop = Estimate{-0.0015, -0.004, 0.0072};
  EXPECT_THAT(text_of(result), HasSubstr("It scores 0.15% better than the original on 225 "));
  EXPECT_THAT(text_of(result), HasSubstr("On new data it loses at most 0.72%"));
}

TEST(Report, HoldsTheEvidenceAsJson) {
  const Json json = Json::parse(json_text(search_report(classifier_result()).json));
  EXPECT_EQ(json.at("schema"), 1);
  EXPECT_EQ(json.at("winner"), 2);
  EXPECT_EQ(json.at("gate").at("temperature"), 1.5);
  EXPECT_EQ(json.at("samples").at("held_out").dump(), "[0,1,3]");
  EXPECT_EQ(json.at("inputs").dump(), R"([{"name":"x","type":"f32","shape":["batch",3]}])");
  const Json& winner = json.at("candidates").at(2);
  EXPECT_EQ(winner.at("outcome"), "winner");
  EXPECT_DOUBLE_EQ(winner.at("milliseconds").get<double>(), 10.8);
  EXPECT_EQ(winner.at("drop").dump(), R"({"value":0.0031,"low":0.0012,"high":0.0052})");
  EXPECT_EQ(winner.at("changed_answers"), 5);
  EXPECT_TRUE(json.at("candidates").at(3).at("speedup").is_null());
}

TEST(Report, SaysWhatAnotherBudgetWouldBuy) {
  Result result = classifier_result();
  result.candidates[0].speedup = Estimate{1, 1, 1};
  Candidate& bold = result.candidates[1];
  bold.seconds = 0.0044;
  bold.speedup = Estimate{4.9, 4.8, 5};
  bold.evidence->budget_needed = 0.0641;
  result.candidates.push_back(bold);
  result.candidates.back().seconds = 0.005;
  const Report report = search_report(result);
  EXPECT_EQ(report.json.at("front").dump(), "[0,2,1]");
  EXPECT_THAT(report_text(report), HasSubstr(R"(
What another budget would buy:
        none  1.00x  'original' on onnxruntime             verified
>      0.52%  2.01x  'int8 static' on openvino fixed bf16  verified
  about 6.5%  4.90x  'int8 dynamic' on onnxruntime 1t      not verified: from 150 calibration samples
)"));
  EXPECT_THAT(report_html(report, ""), HasSubstr("about 6.5%"));
}

TEST(Report, KeepsAListOfPlainValuesOnOneLine) {
  EXPECT_EQ(json_text(Json::parse(R"({"a":[1,"b"],"c":[{"d":[]}]})")),
            "{\n  \"a\": [1, \"b\"],\n  \"c\": [\n    {\n      \"d\": []\n    }\n  ]\n}");
}

TEST(Report, SaysToKeepTheOriginalAndHowToAllowLoss) {
  Result result = classifier_result();
  result.winner = 0;
  EXPECT_THAT(text_of(result),
              EndsWith("Keep the original: nothing was shown to be faster within the budget.\n"));
  result.max_drop.reset();
  EXPECT_THAT(text_of(result), EndsWith("give a budget such as --max-drop 1%.\n"));
  result.random_inputs = true;
  EXPECT_THAT(text_of(result), EndsWith("with --data and a budget such as --max-drop 1%.\n"));
  result.ended_early = "time limit";
  EXPECT_THAT(text_of(result), HasSubstr("Note: The search ended early (time limit)."));
}

TEST(Report, NeverCallsARejectedCandidateLossless) {
  Result result = classifier_result();
  result.candidates[1].lossless = true;
  result.candidates[1].evidence = Evidence{.samples = 8};
  result.candidates[0].verified = false;
  EXPECT_THAT(text_of(result), Not(HasSubstr("lossless")));
}

TEST(Report, BreaksLongNamesOnlyWhenTheTableIsWide) {
  Result result = classifier_result();
  result.candidates[2].name = "int8, 3 float";
  EXPECT_THAT(text_of(result), HasSubstr("> int8, 3 float  openvino"));
  result.candidates[2].name = "int8 static, 13 layers float";
  EXPECT_THAT(text_of(result), HasSubstr("winner\n    13 layers float\n"));
}

TEST(Report, HasNoPathsButKeepsNodeNames) {
  Result result = classifier_result();
  result.candidates[3].files = {"/no such/my folder/3.onnx"};
  result.candidates[3].reason =
      "/no such/my folder/3.onnx: node '/layer1/Conv' (" BURNISH_SOURCE_DIR "/kernel.cc:12)";
  EXPECT_EQ(search_report(result).json.at("candidates").at(3).at("reason"),
            "3.onnx: node '/layer1/Conv' (kernel.cc:12)");
}

TEST(Report, ToleratesNumbersThatAreNotFiniteAndInvalidText) {
  Result result = classifier_result();
  result.source = "caf\xe9\x1b[2J\n.onnx";
  result.candidates[2].settings.fixed_shapes = {{"\xff", {1}}};
  result.candidates[1].evidence->drop = Estimate{NAN, 0, INFINITY};
  const Report report = search_report(result);
  EXPECT_EQ(Json::parse(report.json.dump()), report.json);
  EXPECT_THAT(report_text(report), HasSubstr("caf\ufffd\ufffd[2J .onnx on"));
  EXPECT_THAT(report_text(report), HasSubstr("?% [0, ?]*"));
}

TEST(Report, GivesAVerificationItsOwnVerdict) {
  const Report passed = verification_report(classifier_result(), {});
  EXPECT_EQ(passed.json.at("passed"), true);
  EXPECT_THAT(
      report_text(passed),
      HasSubstr("Passed with 'int8 static' on openvino in bf16: 2.01x as fast as the reference"));

  const Report failed =
      verification_report(classifier_result(), {"it is too slow.", "it is wrong"});
  EXPECT_EQ(failed.json.at("passed"), false);
  EXPECT_EQ(failed.json.at("failures").size(), 2);
  EXPECT_THAT(report_text(failed), EndsWith("Failed: it is too slow; it is wrong.\n"));
}

TEST(Report, EscapesEveryStringOfThePage) {
  const std::string tag = "<b onclick=\"x\">{{ job }}";
  Result result = classifier_result();
  result.source = result.metric_detail = result.hardware.processor = result.inputs[0].name = tag;
  result.notes = result.candidates[2].float_layers = {tag};
  result.candidates[2].name = result.candidates[1].reason = tag;
  const Report report = search_report(result);
  const std::string page = report_html(report, "");
  for (const std::string& html : {page, report_html_summary(report)}) {
    EXPECT_THAT(html, Not(HasSubstr("<b ")));
    EXPECT_THAT(html, HasSubstr(">&lt;b onclick=&quot;x&quot;&gt;{{ job }}</"));
    EXPECT_THAT(html, HasSubstr("2.01x [1.97, 2.05]"));
    EXPECT_THAT(html, Not(HasSubstr("//")));
  }
  EXPECT_THAT(page, HasSubstr("<dt>Layers kept in float<dd>&lt;b"));
}

TEST(Report, KeepsMarkupAndControlsOutOfMarkdownAndThePage) {
  Result result = classifier_result();
  result.candidates[1].reason = result.notes.emplace_back("a|b\x1b\n*");
  const Report report = search_report(result);
  EXPECT_THAT(report_markdown(report), HasSubstr("| a\\|b\ufffd \\* |\n"));
  EXPECT_THAT(report_markdown(report), EndsWith("\n\n- a\\|b\ufffd \\*\n"));
  EXPECT_THAT(report_text(report) + report_html(report, ""), Not(HasSubstr("\x1b")));
}

TEST(Figures, ChangeUnitWhereRoundingCarries) {
  EXPECT_EQ(duration_text(0.000999), "999 us");
  EXPECT_EQ(duration_text(0.0009999), "1.00 ms");
  EXPECT_EQ(size_text(999'999), "1.00 MB");
  EXPECT_EQ(size_text(3'210'000'000), "3.21 GB");
  EXPECT_EQ(points_text(0.00004), "0.004");
}

TEST(Printable, CutsALongNameBetweenCharacters) {
  EXPECT_EQ(ending("\u6a21\u578b/\u5c42", 4), "\u6a21\u578b/\u5c42");
  EXPECT_EQ(ending("net/\u6a21\u578b/\u5c42", 6), "...\u578b/\u5c42");
}

TEST(Printable, KeepsValidTextAndReplacesTheRest) {
  EXPECT_EQ(printable("gr\u00f6\u00dfe \u6a21 \U0001F600"), "gr\u00f6\u00dfe \u6a21 \U0001F600");
  EXPECT_EQ(printable("a\rb\xc2\x9b"), "a\ufffdb\ufffd");
  EXPECT_EQ(valid_utf8("\n\xc0\xaf"), "\n\ufffd\ufffd");        // overlong
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), "\ufffd\ufffd\ufffd");  // a surrogate
  EXPECT_EQ(valid_utf8("\xe6\xa8"), "\ufffd\ufffd");            // cut short
  EXPECT_EQ(text_width("gr\u00f6\u00dfe"), 5);
}

}  // namespace
}  // namespace burnish
