// Reading a report back.

#include "burnish/report/json.h"

#include <set>

#include "burnish/base/error.h"
#include "burnish/base/file.h"
#include "burnish/report/printable.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

Json json_in(const fs::path& file) { return Json::parse(read_file(BURNISH_SOURCE_DIR / file)); }

// No member that has a key is at its default.
Result full_result() {
  const Evidence evidence{.samples = 30,
                          .held_out = true,
                          .drop = Estimate{0.2, 0.1, 0.3},
                          .largest_difference = 0.5,
                          .changed_answers = 2,
                          .labelled_drop = Estimate{0.02, 0.01, 0.03},
                          .source_accuracy = 0.9,
                          .most_changed = {{7, 0.25, true}},
                          .budget_needed = 0.31};
  const Candidate pruned{.name = "int8",
                         .runtime = "openvino",
                         .settings = {.threads = 4, .precision = "bf16", .streams = 2, .batch = 8},
                         .lossless = false,
                         .bytes = 100,
                         .outcome = Outcome::winner,
                         .seconds = 0.002,
                         .speedup = Estimate{2, 1, 3},
                         .evidence = evidence,
                         .verified = true,
                         .integer_share = 0.75,
                         .float_layers = {"head"},
                         .p90_seconds = 0.003,
                         .first_token_seconds = 0.001,
                         .hash = "abc",
                         .loses = Loses::structure};
  const ModelProfile profile{.seconds = 0.004,
                             .layers = {{"fc", "Gemm", "QGemm", 0.001, 512, 8, 4, 64, "int8"}},
                             .uncounted = {"Einsum"},
                             .ceilings = {{"int8", 1e9}}};
  return {
      .source = "net.onnx",
      .inputs = {{"x", DType::f32, fixed_dims({1, 3})}},
      .outputs = {{"y", DType::i64}},
      .candidates = {{.name = "original", .outcome = Outcome::lost, .reason = "slower"}, pruned},
      .winner = 1,
      .shipped = {{1}, {0}},
      .typical_shapes = {{"x", {1, 3}}},
      .max_drop = 0.4,
      .metric = "top1",
      .metric_detail = "By class.",
      .temperature = 1.5,
      .atol = 0.01,
      .rtol = 0.02,
      .sample_count = 40,
      .random_inputs = true,
      .labelled = true,
      .seed = 5,
      .calibration = {1},
      .held_out = {0, 2},
      .batch = 8,
      .batches_checked = {1, 8},
      .before = CandidateProfile{0, profile},
      .after = CandidateProfile{1, profile},
      .serving = {{1, 0.5, 1000, {{4, 200, 0.001, 0.002, 0.003, 4000}}}},
      .hardware = {"x86_64", "Some CPU", {"avx2"}, 4},
      .runtime_versions = {{"openvino", "1"}},
      .elapsed = 12,
      .ended_early = "time limit",
      .notes = {"A note."},
      .goal = goal_named("throughput"),
      .max_latency = 0.005,
      .new_tokens = 16,
      .machine = "small",
      .cache_hits = 3,
      .skipped = {"prune"},
      .failure = "it crashed",
      .copies = 2,
      .noisy = true};
}

// Writes the members of a report, which must give each value of its JSON that is ever read.
void expect_members_hold_the_json(Report report) {
  Json written;
  list_report({.to = &written}, report);
  written = sanitized(written, valid_utf8);
  const Json stored = report.json.flatten();
  for (const auto& [place, value] : stored.items()) {
    if (value.is_null() || place.starts_with("/front") ||
        (place.starts_with("/candidates") && place.ends_with("_per_second"))) {
      continue;
    }
    const Json own = written.value(Json::json_pointer(place), Json());
    if (value.is_number_float() && own.is_number()) {
      EXPECT_DOUBLE_EQ(own.get<double>(), value.get<double>()) << place;
    } else {
      EXPECT_EQ(own, value) << place;
    }
  }
}

TEST(ReadReport, GivesBackWhatWasWritten) {
  const Result result = full_result();
  for (const Report& report : {search_report(result), verification_report(result, {"it is slow"}),
                               change_report(result, {})}) {
    expect_members_hold_the_json(read_report(Json::parse(json_text(report.json))));
  }
  const Report report = search_report(result);
  EXPECT_EQ(report.goal, result.goal);
  EXPECT_DOUBLE_EQ(report.max_latency.value_or(0), 0.005);
  EXPECT_DOUBLE_EQ(report.candidates.at(1).seconds.value_or(0), 0.002);
  EXPECT_EQ(report.candidates[1].loses, Loses::structure);
  EXPECT_FALSE(report.candidates[0].evidence);
}

TEST(ReadReport, WritesEveryKeyOfTheSchemaAndNeedsOnlyTheRequiredOnes) {
  const Json schema = json_in("docs/report.schema.json");
  const Json report = change_report(full_result(), {}).json;
  const std::map<std::string, std::string> objects = {{"", ""},
                                                      {"/gate", "/properties/gate"},
                                                      {"/samples", "/properties/samples"},
                                                      {"/candidates/1", "/$defs/candidate"},
                                                      {"/serving/0", "/$defs/serving"}};
  for (const auto& [place, definition] : objects) {
    const Json& rules = schema.at(Json::json_pointer(definition));
    EXPECT_EQ(report.at(Json::json_pointer(place)).size(), rules.at("properties").size()) << place;
    for (const auto& item : rules.at("properties").items()) {
      SCOPED_TRACE(item.key());
      Json lacking = report;
      EXPECT_EQ(lacking.at(Json::json_pointer(place)).erase(item.key()), 1);
      const auto required = rules.at("required").get<std::set<std::string>>();
      if (required.contains(item.key())) {
        EXPECT_THAT([&] { read_report(lacking); }, throws<InputError>("damaged", item.key()));
      } else {
        EXPECT_NO_THROW(read_report(lacking));
      }
    }
  }
}

TEST(ReadReport, ReadsEveryStoredPackage) {
  size_t count = 0;
  for (const auto& folder : fs::directory_iterator(BURNISH_SOURCE_DIR "/tests/packages")) {
    if (!folder.is_directory()) continue;
    SCOPED_TRACE(folder.path());
    const Json stored = json_in(folder.path() / "manifest.json").at("report");
    const Report report = read_report(stored);
    EXPECT_EQ(report.json, stored);
    expect_members_hold_the_json(report);
    EXPECT_THAT(report_text(report), testing::HasSubstr(report.verdict));
    ++count;
  }
  EXPECT_GE(count, 3);
}

TEST(ReadReport, TellsPruningByTheNameOnlyWhereTheKeyIsAbsent) {
  Json json = search_report(full_result()).json;
  json["candidates"][1].update({{"name", "int8, pruned 20%"}, {"changes_structure", false}});
  EXPECT_EQ(read_report(json).candidates[1].loses, Loses::precision);
  json["candidates"][1].erase("changes_structure");
  EXPECT_EQ(read_report(json).candidates[1].loses, Loses::structure);
}

TEST(ReadReport, RefusesWhatItsUsersCouldNotWorkWith) {
  const auto reading_with = [](const char* place, const Json& value) {
    Json json = search_report(full_result()).json;
    json.at(Json::json_pointer(place)) = value;
    return [json] { read_report(json); };
  };
  for (const char* place : {"/winner", "/shipped/0", "/serving/0/candidate",
                            "/profile/before/candidate", "/profile/after/candidate"}) {
    EXPECT_THAT(reading_with(place, 9), throws<InputError>("damaged", "candidate 9", "Optimize"));
  }
  EXPECT_THAT(reading_with("/candidates", Json::array()), throws<InputError>("no candidate"));
  EXPECT_THAT(reading_with("/candidates/1/settings/streams", 0), throws<InputError>("no streams"));
  EXPECT_THAT(reading_with("/gate/atol", "tight"), throws<InputError>("damaged", "number"));
  EXPECT_THAT(reading_with("/schema", 2), throws<Unsupported>("schema 2", "Upgrade Burnish"));
}

}  // namespace
}  // namespace burnish
