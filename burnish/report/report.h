#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "burnish/runtime/json.h"
#include "burnish/search/result.h"

namespace burnish {

inline constexpr int kReportSchema = 1;

struct ProfileTotals {
  size_t candidate = 0;
  double seconds = 0;
  int64_t multiplications = 0;
  std::optional<double> ceiling_seconds;
  std::map<std::string, double> ceilings;
  std::vector<std::string> uncounted;
};

// A layer of the model that the search began with, of the first one shipped, or of both.
struct LayerPair {
  std::string name;
  std::string op;
  std::string change;
  std::optional<LayerProfile> before;
  std::optional<LayerProfile> after;
};

struct ProfileComparison {
  std::optional<ProfileTotals> before;
  std::optional<ProfileTotals> after;
  std::vector<LayerPair> layers;
};

// A Result as docs/formats.md describes it. What has no key there, such as a candidate's files, is
// at its default. It has a candidate, and its indices are in range.
struct Report : Result {
  Json json = Json::object();  // all of it, with the keys that this version does not know

  std::string version;  // of Burnish
  std::string verdict;
  std::string next_step;
  std::optional<ProfileComparison> profile;
  // Of a verification or a change. A failure is a sentence.
  std::optional<bool> passed;
  std::vector<std::string> failures;
  bool is_change = false;
  // False if it is from before the gate priced pruning by the labels.
  bool prices_structure = true;

  bool operator==(const Report& other) const { return json == other.json; }
};

// Its strings are valid UTF-8 and hold no paths, and the numbers of its JSON are finite.
Report search_report(const Result& result);
// Candidate 0 is the lossless reference, and the others are the package's variants.
Report verification_report(const Result& result, const std::vector<std::string>& failures);
// Of one change to a model, which is the winner.
Report change_report(const Result& result, const std::vector<std::string>& failures);

// Throws InputError if it is damaged, and Unsupported for a later schema.
Report read_report(const Json& json);

// A runtime's message may name files. They keep their last part, which tells nothing of the user's
// folders.
std::string without_paths(std::string text, const Result& result);

// That of no samples, if it has none.
inline Evidence evidence_of(const Candidate& candidate) {
  return candidate.evidence.value_or(Evidence());
}
std::optional<double> tokens_per_second(const Result& result, const Candidate& candidate);

// The table, the notes and the verdict, ending in a newline.
std::string report_text(const Report& report);

// The verdict, the table and the notes, for a pull request.
std::string report_markdown(const Report& report);

// A page that needs no other file and no network. `model_file` is the first shipped candidate's,
// relative to the package's folder; it is empty if there is none.
std::string report_html(const Report& report, const std::string& model_file);

// The verdict and the table as a part of someone else's page. Its styles affect nothing outside it.
std::string report_html_summary(const Report& report);

// Indented, with each list of plain values on one line, and no newline at the end. Invalid UTF-8
// is replaced.
std::string json_text(const Json& json);

}  // namespace burnish
