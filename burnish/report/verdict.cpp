#include "burnish/report/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/measure/tasks/table.h"
#include "burnish/report/figures.h"

namespace burnish {
namespace {

// A bound that is so many times the drop, or that small one, needs a reason.
constexpr double kWideBound = 3;
constexpr double kSmallDrop = 0.0005;

std::string title(const Candidate& candidate) {
  const std::string& precision = candidate.settings.precision;
  return strf("'{}' on {}{}", candidate.name, candidate.runtime,
              precision == "f32" ? "" : " in " + precision);
}

// "at batch 4 with 2 concurrent callers"
std::string load_phrase(const Result& result, const Candidate& candidate) {
  const int streams = candidate.settings.streams;
  return strf("at batch {} with {}", batch_of(result, candidate),
              streams == 1 ? "one caller" : strf("{} concurrent callers", streams));
}

std::string throughput_clause(const Result& result, const Candidate& candidate,
                              std::string_view baseline) {
  const Candidate& original = result.candidates.front();
  const auto rate = samples_per_second(result, candidate);
  const auto before = samples_per_second(result, original);
  if (!rate || !before || !candidate.speedup || !candidate.seconds) return "";
  std::string clause =
      strf("{} samples a second {}, {}x as many as {} ({} {}); a call takes {}", rate_text(*rate),
           load_phrase(result, candidate), three_digits(candidate.speedup->value), baseline,
           rate_text(*before), load_phrase(result, original), duration_text(*candidate.seconds));
  if (candidate.p90_seconds && result.max_latency) {
    clause += strf(" (9 in 10 within {}, limit {})", duration_text(*candidate.p90_seconds),
                   duration_text(*result.max_latency));
  }
  return clause;
}

std::string size_clause(const Result& result, const Candidate& candidate) {
  if (!result.goal.by_size) return "";
  const char* source = result.candidates.front().bytes > 0 ? "the original" : "the plain export";
  const double saving = merit(result, candidate);
  if (saving < kLeastSaving) {
    return strf("{}, and nothing was shown to be smaller than {}", size_text(candidate.bytes),
                source);
  }
  return strf("{}x smaller than {} ({} against {})", three_digits(saving), source,
              size_text(candidate.bytes), size_text(source_bytes(result)));
}

std::string speed_clause(const Result& result, const Candidate& candidate,
                         std::string_view baseline) {
  if (!candidate.speedup) return "";
  if (result.goal.tunes_load) return throughput_clause(result, candidate, baseline);
  std::string clause = strf("{}x as fast as {}", three_digits(candidate.speedup->value), baseline);
  if (result.goal.by_size && candidate.speedup->value < 1) clause = "it is slower, only " + clause;
  const auto& before = result.candidates.front().seconds;
  if (candidate.seconds && before && result.new_tokens > 0) {
    const auto tokens = static_cast<double>(result.new_tokens * result.batch);
    clause += strf(" ({} tokens a second against {}", rate_text(tokens / *candidate.seconds),
                   rate_text(tokens / *before));
    if (const auto& first = result.candidates.front().first_token_seconds;
        first && candidate.first_token_seconds) {
      clause += strf(", the first after {} against {}",
                     duration_text(*candidate.first_token_seconds), duration_text(*first));
    }
    clause += ')';
  } else if (candidate.seconds && before) {
    clause += strf(" ({} against {})", duration_text(*candidate.seconds), duration_text(*before));
  }
  return clause;
}

std::string held_out_phrase(const Result& result, const Evidence& evidence, bool verification) {
  if (result.random_inputs) return counted(evidence.samples, "random input");
  const char* kind = evidence.held_out && !verification ? "held-out " : "";
  const TaskMetric* task = find_task_metric(result.metric);
  if (task && !task->items.empty() && evidence.answers > 1)
    return strf("{} {}{}", evidence.answers, kind, task->items);
  return counted(evidence.samples, strf("{}sample", kind));
}

std::string_view worsening(const std::string& metric) {
  constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"top1", "Accuracy drops"},
      {"cosine", "Cosine similarity to the original drops"},
      {"perplexity", "Perplexity rises"},
      {"error", "The outputs differ by"},
  });
  if (const TaskMetric* task = find_task_metric(metric)) return task->worsens;
  const auto* found = std::ranges::find(kPhrases, metric, [](auto& own) { return own.first; });
  return found == kPhrases.end() ? "Your metric's loss is" : found->second;
}

std::string changes_sentence(const Result& result, const Evidence& evidence) {
  std::vector<std::string> shares;
  for (const auto& [name, share] : evidence.kept)
    shares.push_back(strf("{} of the {}", percent(share), name));
  if (!shares.empty()) return join(shares, " and ") + " stay the same.";
  if (!evidence.changed_answers) return "";
  if (result.new_tokens > 0) {
    return strf("The likeliest token changes at {} of {}.", *evidence.changed_answers,
                counted(evidence.answers, "step"));
  }
  const bool by_sample = evidence.answers <= evidence.samples;
  return strf("The predicted class changes for {} of {}.", *evidence.changed_answers,
              by_sample ? counted(evidence.samples, "sample")
                        : strf("their {} tokens or pixels", evidence.answers));
}

std::vector<std::string> accuracy_sentences(const Result& result, const Candidate& candidate,
                                            bool verification) {
  if (!candidate.evidence) return {candidate.lossless ? "It is lossless." : ""};
  const Evidence& evidence = *candidate.evidence;
  const std::string samples = held_out_phrase(result, evidence, verification);
  if (!evidence.drop) return {candidate.lossless ? strf("It is lossless on {}.", samples) : ""};

  const Estimate& drop = *evidence.drop;
  const bool gains = drop.value < 0;
  std::vector<std::string> sentences = {
      gains
          ? strf("It scores {}% better than the original on {}.", points_text(-drop.value), samples)
          : strf("{} {}% on {}.", worsening(result.metric), points_text(drop.value), samples),
      strf("On new data {} at most {}%, with 90% confidence{}.", gains ? "it loses" : "that is",
           points_text(gains ? std::max(drop.high, 0.0) : drop.high),
           result.max_drop ? strf("; the budget is {:g}%", 100 * *result.max_drop) : "")};
  if (evidence.answers > 0 && drop.high > kWideBound * std::max(drop.value, kSmallDrop))
    sentences.emplace_back("That bound is wide because so few samples could miss a rare failure.");
  if (const auto& labelled = evidence.labelled_drop; labelled && labelled->value != drop.value) {
    sentences.push_back(labelled->value == 0
                            ? "Against your labels it scores the same as the original."
                            : strf("Against your labels it scores {}% {} than the original.",
                                   points_text(std::abs(labelled->value)),
                                   labelled->value < 0 ? "better" : "worse"));
  }
  sentences.push_back(changes_sentence(result, evidence));
  return sentences;
}

// ": clause; clause. Sentence. Sentence."
std::string findings(const Result& result, const Candidate& candidate, bool verification,
                     const std::vector<std::string>& clauses) {
  const std::string gains = join_present(clauses, "; ");
  return join_present({gains.empty() ? "." : ": " + gains + ".",
                       join_present(accuracy_sentences(result, candidate, verification), " ")},
                      " ");
}

std::string findings(const Result& result, const Candidate& candidate, bool verification) {
  return findings(
      result, candidate, verification,
      {size_clause(result, candidate),
       speed_clause(result, candidate, verification ? "the reference" : "the original")});
}

// What the user has to do to get what the verdict promises.
std::string goal_step(const Result& result) {
  const Candidate& winner = result.candidates.at(result.winner);
  if (!meets_limit(result, winner)) {
    if (!winner.p90_seconds || !result.ended_early.empty()) {
      return "Give the search more time, or raise --max-latency.";
    }
    return strf("Raise --max-latency above {}{}.", duration_text(*winner.p90_seconds),
                result.max_drop ? ", or allow a larger --max-drop" : "");
  }
  if (result.goal.tunes_load && relative_load(result, winner) != 1) {
    const int streams = winner.settings.streams;
    return strf("To get this throughput, call the package{} with {} in each call.",
                streams > 1 ? strf(" from {} threads at once,", streams) : "",
                counted(static_cast<uint64_t>(batch_of(result, winner)), "sample"));
  }
  if (!result.goal.by_size || result.shipped.size() < 2) return "";
  // On a stock runtime, the engine's file may give other answers than those that were checked.
  return strf("The package also holds a lossless fallback of {}. To ship only the winner, {}.",
              size_text(result.candidates.at(result.shipped.back().candidate).bytes),
              winner.runtime == kEngine ? "use `burnish export --to engine`"
                                        : "take the file that `burnish show` names");
}

std::string budget_step(const Result& result) {
  if (result.random_inputs) {
    return "Only lossless candidates were tried, on random inputs. To allow lossy ones such as "
           "int8, give real samples with --data and a budget such as --max-drop 1%.";
  }
  if (result.more_samples) {
    const auto& [samples, id] = *result.more_samples;
    const Candidate& better = result.candidates.at(id);
    const bool wants_labels = better.loses == Loses::structure && !result.labelled;
    return strf("With about {} samples, {} ({}x) would probably pass{}.",
                (samples + 99) / 100 * 100, title(better), three_digits(merit(result, better)),
                wants_labels ? ", and with labels a bolder one might" : "");
  }
  if (result.max_drop) return "";
  return "Only lossless candidates could win. To allow lossy ones such as int8, give a budget such "
         "as --max-drop 1%.";
}

std::string noise_caveat(const Result& result) {
  if (!result.noisy) return "";
  return " The timing was too noisy to tell the speeds, as when the machine is busy with other "
         "work: run it again on a quiet one.";
}

std::string outcome_sentence(const Result& result) {
  const Candidate& winner = result.candidates.at(result.winner);
  const char* when = result.ended_early.empty() ? "" : " before the search ended";
  if (result.max_latency && !meets_limit(result, winner)) {
    const std::string missed = strf("Nothing was shown to meet the latency limit of {}{}",
                                    duration_text(*result.max_latency), when);
    if (result.winner != 0) {
      return missed + ", and the quickest is " + title(winner) + findings(result, winner, false);
    }
    if (!winner.p90_seconds) return missed + ".";
    return strf("{}, so the original stays: it takes up to {} in 9 calls of 10.", missed,
                duration_text(*winner.p90_seconds));
  }
  if (result.winner != 0) return "The winner is " + title(winner) + findings(result, winner, false);
  const char* condition = result.max_drop ? "within the budget" : "without loss";
  return strf("Keep the original: nothing was shown to be {} {}{}.", result.goal.better, condition,
              when);
}

}  // namespace

std::string verdict(const Result& result) {
  return outcome_sentence(result) + noise_caveat(result);
}

std::string verification_verdict(const Result& result, const std::vector<std::string>& failures) {
  if (!failures.empty()) {
    std::vector<std::string> clauses = failures;
    std::ranges::transform(clauses, clauses.begin(), as_clause);
    return "Failed: " + join(clauses, "; ") + "." + noise_caveat(result);
  }
  if (result.candidates.size() < 2) return "Passed.";
  const Candidate& served = result.candidates.at(result.winner != 0 ? result.winner : 1);
  return "Passed with " + title(served) + findings(result, served, true) + noise_caveat(result);
}

std::string next_step(const Result& result) {
  return join_present({goal_step(result), budget_step(result)}, " ");
}

std::string change_verdict(const Result& result, const std::vector<std::string>& failures) {
  const Candidate& changed = result.candidates.at(result.winner);
  size_t before = result.winner;
  while (!result.candidates.at(before).lossless) --before;
  const Candidate& unchanged = result.candidates[before];
  std::vector<std::string> clauses;
  if (changed.seconds && unchanged.seconds) {
    clauses.push_back(strf("{}x as fast as without the change ({} against {})",
                           three_digits(*unchanged.seconds / *changed.seconds),
                           duration_text(*changed.seconds), duration_text(*unchanged.seconds)));
  }
  clauses.push_back(strf("{} against {}", size_text(changed.bytes), size_text(unchanged.bytes)));
  if (changed.integer_share && (!changed.lossless || *changed.integer_share > 0))
    clauses.push_back(percent(*changed.integer_share) + " of multiplications in integer kernels");
  return title(changed) + findings(result, changed, false, clauses) +
         (failures.empty() ? "" : strf(" It fails and is not saved: {}.", join(failures, "; "))) +
         noise_caveat(result);
}

}  // namespace burnish
