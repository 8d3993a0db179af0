#pragma once

#include <string>
#include <vector>

#include "burnish/runtime/json.h"
#include "burnish/search/result.h"

namespace burnish {

inline constexpr int kReportSchema = 1;

// The keys are in docs/report.md. Its strings are valid UTF-8 and its numbers are finite.
Json report_json(const Result& result);

// The report of a verification, with `passed`, `failures` and a verdict of its own. Candidate 0 is
// the lossless reference and the others are the package's variants. A failure is a sentence.
Json verification_json(const Result& result, const std::vector<std::string>& failures);

// Likewise for one change to a model, which is the winner.
Json change_json(const Result& result, const std::vector<std::string>& failures);

// The table, the notes and the verdict of any kind of report, ending in a newline.
std::string report_text(const Json& report);

// The verdict, the table and the notes, for a pull request.
std::string report_markdown(const Json& report);

// A page that needs no other file and no network. `model_file` is the first shipped candidate's,
// relative to the package's folder; it is empty if there is none.
std::string report_html(const Json& report, const std::string& model_file);

// The verdict and the table as a part of someone else's page. Its styles affect nothing outside it.
std::string report_html_summary(const Json& report);

// Indented, with each list of plain values on one line, and no newline at the end. Invalid UTF-8
// is replaced.
std::string json_text(const Json& json);

}  // namespace burnish
