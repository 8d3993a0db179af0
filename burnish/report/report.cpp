#include "burnish/report/report.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/file.h"
#include "burnish/base/format.h"
#include "burnish/base/version.h"
#include "burnish/report/json.h"
#include "burnish/report/pareto_front.h"
#include "burnish/report/printable.h"
#include "burnish/report/profile.h"
#include "burnish/report/verdict.h"

namespace burnish {
namespace {

// It is written and read back, so that a new report is like a stored one.
Report completed(Report report) {
  report.version = kVersion;
  report.profile = compare_profiles(report);
  const auto cut_paths = [&](std::string& text) { text = without_paths(text, report); };
  cut_paths(report.verdict);
  cut_paths(report.failure);
  std::ranges::for_each(report.notes, cut_paths);
  std::ranges::for_each(report.failures, cut_paths);
  std::ranges::for_each(report.candidates, cut_paths, &Candidate::reason);

  Json json;
  list_report({.to = &json}, report);
  for (size_t i = 0; i < report.candidates.size(); ++i) {
    Json& row = json["candidates"][i];
    row["samples_per_second"] = or_null(samples_per_second(report, report.candidates[i]));
    row["tokens_per_second"] = or_null(tokens_per_second(report, report.candidates[i]));
  }
  Report stored = read_report(sanitized(json, valid_utf8));
  stored.json["front"] = stored.is_change ? std::vector<size_t>() : front_of(stored);
  return stored;
}

}  // namespace

Report search_report(const Result& result) {
  Report report{result};
  report.verdict = verdict(result);
  report.next_step = next_step(result);
  return completed(std::move(report));
}

Report verification_report(const Result& result, const std::vector<std::string>& failures) {
  Report report{result};
  report.verdict = verification_verdict(result, failures);
  report.passed = failures.empty();
  report.failures = failures;
  return completed(std::move(report));
}

Report change_report(const Result& result, const std::vector<std::string>& failures) {
  Report report{result};
  report.verdict = change_verdict(result, failures);
  report.passed = failures.empty();
  report.failures = failures;
  report.is_change = true;
  return completed(std::move(report));
}

Report read_report(const Json& json) {
  std::string fault;
  try {
    return json.get<Report>();
  } catch (const Json::exception& error) {
    fault = error.what();
  } catch (const InputError& error) {
    fault = error.what();
  }
  throw InputError(strf("the report is damaged: {}.\nOptimize the model again.", fault));
}

std::string without_paths(std::string text, const Result& result) {
  for (const Candidate& candidate : result.candidates) {
    for (const fs::path& file : candidate.files) {
      if (!file.is_absolute() || !file.parent_path().has_relative_path()) continue;
      const std::string folder = file.parent_path().string() + "/";
      for (size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
        text.erase(at, folder.size());
      }
    }
  }
  // Nodes have names such as "/layer1/Conv" too, so a path must start in a real folder.
  constexpr std::string_view kBreaks = " \t\n'\"()[]<>=,;";
  for (size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    if (at > 0 && kBreaks.find(text[at - 1]) == std::string_view::npos) continue;
    const std::string word = text.substr(at, text.find_first_of(kBreaks, at) - at);
    const size_t second = word.find('/', 1);
    std::error_code ignored;
    if (second == std::string::npos || !fs::is_directory(word.substr(0, second), ignored)) continue;
    text.erase(at, word.rfind('/') + 1);
  }
  return text;
}

std::optional<double> tokens_per_second(const Result& result, const Candidate& candidate) {
  const auto rate = samples_per_second(result, candidate);
  if (!rate || result.new_tokens == 0) return std::nullopt;
  return *rate * static_cast<double>(result.new_tokens);
}

}  // namespace burnish
