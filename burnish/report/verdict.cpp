#include "burnish/report/verdict.h"

#include "burnish/base/format.h"
#include "burnish/report/figures.h"

namespace burnish {
namespace {

std::string title(const Candidate& candidate) {
  const std::string& precision = candidate.settings.precision;
  return strf("'{}' on {}{}", candidate.name, candidate.runtime,
              precision == "f32" ? "" : " in " + precision);
}

std::string speed_clause(const Result& result, const Candidate& candidate,
                         std::string_view baseline) {
  if (!candidate.speedup) return "";
  std::string clause = strf("{}x as fast as {}", three_digits(candidate.speedup->value), baseline);
  const auto& before = result.candidates.front().seconds;
  if (candidate.seconds && before) {
    clause += strf(" ({} against {})", duration_text(*candidate.seconds), duration_text(*before));
  }
  return clause;
}

std::string samples_clause(const Result& result, const Evidence& evidence, bool verification) {
  if (result.random_inputs) return " on " + counted(evidence.samples, "random input");
  const bool held_out = evidence.held_out && !verification;
  return " on " + counted(evidence.samples, held_out ? "held-out sample" : "sample");
}

std::string answers_clause(const Result& result, const Candidate& candidate, bool verification) {
  if (!candidate.evidence) return candidate.lossless ? "lossless" : "";
  const Evidence& evidence = *candidate.evidence;
  const std::string samples = samples_clause(result, evidence, verification);
  if (!evidence.drop) return candidate.lossless ? "lossless" + samples : "";

  std::string clause =
      strf("{} drop {}% (at most {}%{}){}", result.metric, points_text(evidence.drop->value),
           points_text(evidence.drop->high),
           result.max_drop ? strf(", budget {:g}%", 100 * *result.max_drop) : "", samples);
  if (evidence.labelled_drop) {
    clause += strf(", labelled drop {}%", points_text(evidence.labelled_drop->value));
  }
  if (evidence.changed_answers) {
    clause += strf(", {} changed", counted(*evidence.changed_answers, "answer"));
  }
  return clause;
}

std::string integer_clause(const Candidate& candidate) {
  if (!candidate.integer_share || (candidate.lossless && *candidate.integer_share == 0)) return "";
  return percent(*candidate.integer_share) + " of multiplications in integer kernels";
}

// ": clause; clause; clause."
std::string findings(const Result& result, const Candidate& candidate, bool verification) {
  std::vector<std::string> clauses = {
      speed_clause(result, candidate, verification ? "the reference" : "the original"),
      answers_clause(result, candidate, verification), integer_clause(candidate)};
  std::erase(clauses, "");
  return clauses.empty() ? "." : ": " + join(clauses, "; ") + ".";
}

}  // namespace

std::string verdict(const Result& result) {
  if (result.winner != 0) {
    const Candidate& winner = result.candidates.at(result.winner);
    return "The winner is " + title(winner) + findings(result, winner, false);
  }
  const char* condition = result.max_drop ? "within the budget" : "without loss";
  const char* when = result.ended_early.empty() ? "" : " before the search ended";
  return strf("Keep the original: nothing was shown to be faster {}{}.", condition, when);
}

std::string verification_verdict(const Result& result, const std::vector<std::string>& failures) {
  if (!failures.empty()) {
    std::vector<std::string> clauses = failures;
    for (std::string& clause : clauses) {
      if (clause.ends_with('.')) clause.pop_back();
    }
    return "Failed: " + join(clauses, "; ") + ".";
  }
  if (result.candidates.size() < 2) return "Passed.";
  const Candidate& served = result.candidates.at(result.winner != 0 ? result.winner : 1);
  return "Passed with " + title(served) + findings(result, served, true);
}

std::string next_step(const Result& result) {
  if (result.random_inputs) {
    return "Only lossless candidates were tried, on random inputs. To allow lossy ones such as "
           "int8, give real samples with --data and a budget such as --max-drop 1%.";
  }
  if (result.max_drop) return "";
  return "Only lossless candidates could win. To allow lossy ones such as int8, give a budget such "
         "as --max-drop 1%.";
}

}  // namespace burnish
