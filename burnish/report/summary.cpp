#include "burnish/report/summary.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/pareto_front.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

// The marks that a table uses, and so has to explain.
struct Marks {
  bool threads = false;
  bool fixed = false;
  bool speedup = false;
  bool drop = false;
  bool steering = false;
  bool load = false;
};

std::string runtime_cell(const Json& candidate, int default_threads, Marks& marks) {
  std::string cell = read_text(candidate.at("runtime"));
  if (cell.empty()) return "-";
  const auto settings = candidate.at("settings").get<Settings>();
  if (settings.threads != default_threads) {
    cell += strf(" {}t", settings.threads);
    marks.threads = true;
  }
  if (settings.batch > 0) {
    cell += strf(" {}x{}", settings.streams, settings.batch);
    marks.load = true;
  }
  if (!settings.fixed_shapes.empty()) {
    cell += " fixed";
    marks.fixed = true;
  }
  if (settings.precision != "f32") cell += " " + printable(settings.precision);
  if (!settings.optimize) cell += " unoptimized";
  return cell;
}

std::string drop_cell(const Json& candidate, Marks& marks) {
  const Json& drop = candidate.at("drop");
  if (drop.is_null()) {
    const bool right = candidate.at("verified").get<bool>() ||
                       (candidate.at("outcome") == "lost" && candidate.at("samples") != 0);
    return right && candidate.at("lossless").get<bool>() ? "lossless" : "-";
  }
  const bool steering = !candidate.at("held_out").get<bool>();
  marks.drop = true;
  marks.steering = marks.steering || steering;
  return estimate_text(drop, points_text, '%') + (steering ? "*" : "");
}

std::string reason_cell(const Json& candidate) {
  const std::string outcome = read_text(candidate.at("outcome"));
  const std::string reason = read_text(candidate.at("reason"));
  return reason.empty() && outcome != "lost" ? outcome : reason;
}

ReportRow row_of(const Json& candidate, int default_threads, Marks& marks) {
  const Json& milliseconds = candidate.at("milliseconds");
  const Json& speedup = candidate.at("speedup");
  const auto bytes = candidate.at("bytes").get<uint64_t>();
  marks.speedup = marks.speedup || !speedup.is_null();
  return {.winner = candidate.at("outcome") == "winner",
          .name = read_text(candidate.at("name")),
          .runtime = runtime_cell(candidate, default_threads, marks),
          .time = milliseconds.is_null() ? "-" : duration_text(read_number(milliseconds) / 1e3),
          .speedup = speedup.is_null() ? "-" : estimate_text(speedup, three_digits, 'x'),
          .drop = drop_cell(candidate, marks),
          .size = bytes == 0 ? "-" : size_text(bytes),
          .reason = reason_cell(candidate)};
}

std::vector<std::string> legend_of(const Marks& marks) {
  std::vector<std::string> legend;
  if (marks.speedup) legend.emplace_back("Speed-ups have 95% intervals.");
  if (marks.drop) legend.emplace_back("Drops have one-sided 90% bounds.");
  if (marks.steering) legend.emplace_back("* On the steering samples only.");
  if (marks.threads) legend.emplace_back("Nt: N threads.");
  if (marks.load) legend.emplace_back("SxB: S concurrent callers with B samples in each call.");
  if (marks.fixed) legend.emplace_back("fixed: compiled for the timed shapes.");
  return legend;
}

std::string job_of(const Json& report, int threads) {
  const Json& samples = report.at("samples");
  const Json& gate = report.at("gate");
  const char* noun = samples.at("labelled").get<bool>() ? "labelled sample" : "sample";
  if (samples.at("random").get<bool>()) noun = "random input";
  std::string job = counted(samples.at("count").get<uint64_t>(), noun);
  if (!samples.at("steering").empty() && !samples.at("held_out").empty()) {
    job += strf(" ({} steering, {} held out)", samples.at("steering").size(),
                samples.at("held_out").size());
  }
  const std::string goal = goal_of(report);
  if (goal != "latency") job += ", for " + printable(goal);
  if (const Json& limit = optional_field(report, "latency_limit"); !limit.is_null()) {
    job += strf(" with calls within {:g} ms", read_number(limit.at("milliseconds")));
  }
  if (goal != "throughput") job += strf(", batch {}", samples.at("batch").get<int>());
  if (const Json& tokens = optional_field(samples, "new_tokens"); !tokens.is_null())
    job += ", " + counted(tokens.get<uint64_t>(), "new token");
  job += strf(", {}, ", counted(static_cast<uint64_t>(threads), "thread"));
  if (gate.at("max_drop").is_null())
    return job + (report.contains("gated") ? "no budget" : "lossless only");
  return job + strf("{} budget {:g}%", read_text(gate.at("metric")),
                    100 * read_number(gate.at("max_drop")));
}

// Rounded up to two digits, since a budget just below it would not do.
double budget_for(const Json& candidate) {
  if (candidate.at("drop").is_null()) return 0;
  const Json& needed = optional_field(candidate, "budget_needed");
  const double budget = read_number(needed.is_null() ? candidate.at("drop").at("high") : needed);
  if (!(budget > 0)) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(budget)) - 1);
  return unit * std::ceil(budget / unit - 1e-9);
}

Offer offer_of(const Json& report, const Json& candidate, const ReportRow& row) {
  const bool by_size = goal_of(report) == "size";
  const Json& speedup = candidate.at("speedup");
  Offer offer{row.winner, "none", by_size ? row.size : "-",
              strf("'{}' on {}", row.name, row.runtime), "verified"};
  if (!by_size && !speedup.is_null())
    offer.gain = three_digits(read_number(speedup.at("value"))) + "x";
  const bool verified = candidate.at("verified").get<bool>();
  if (!candidate.at("drop").is_null()) {
    offer.budget = strf("{}{:.3g}%", verified ? "" : "about ", 100 * budget_for(candidate));
  }
  if (verified) return offer;
  offer.evidence =
      "not verified: from " +
      counted(candidate.at("samples").get<uint64_t>(),
              candidate.at("held_out").get<bool>() ? "held-out sample" : "steering sample");
  return offer;
}

std::vector<Offer> offers_of(const Json& report, const std::vector<ReportRow>& rows) {
  const Json& candidates = report.at("candidates");
  const auto winner = report.at("winner").get<size_t>();
  const Json& best = candidates.at(winner);
  std::vector<size_t> shown = front_of(report);
  // The winner's twins are the same model, measured on fewer samples.
  std::erase_if(shown, [&](size_t index) {
    const Json& other = candidates[index];
    if (other.at("lossless").get<bool>()) return best.at("lossless").get<bool>();
    return other.at("name") == best.at("name") && other.at("runtime") == best.at("runtime") &&
           other.at("settings").at("precision") == best.at("settings").at("precision") &&
           other.at("outcome") != "rejected";
  });
  if (std::ranges::all_of(shown,
                          [&](size_t index) { return candidates[index].at("drop").is_null(); }))
    return {};
  shown.insert(shown.begin(), winner);
  std::ranges::stable_sort(shown, {}, [&](size_t index) { return budget_for(candidates[index]); });
  std::vector<Offer> offers;
  offers.reserve(shown.size());
  for (const size_t index : shown)
    offers.push_back(offer_of(report, candidates[index], rows[index]));
  return offers;
}

ReportView read_view(const Json& report) {
  if (const int schema = report.at("schema").get<int>(); schema > kReportSchema) {
    throw Unsupported(strf("the report has schema {}, and this version shows {}.\nUpgrade Burnish.",
                           schema, kReportSchema));
  }
  const bool verification = report.contains("passed");
  const Json& candidates = report.at("candidates");
  const int threads = candidates.at(0).at("settings").at("threads").get<int>();

  ReportView view;
  view.source = read_text(report.at("source"));
  view.processor = read_text(report.at("hardware").at("processor"));
  view.job = job_of(report, threads);
  view.header = {false,      "Candidate", "Runtime", "Time",
                 "Speed-up", "Drop",      "Size",    verification ? "Remark" : "Why it lost"};
  Marks marks;
  for (const Json& candidate : candidates) view.rows.push_back(row_of(candidate, threads, marks));
  if (view.rows[0].time != "-") view.rows[0].speedup = "baseline";
  const bool generates = !optional_field(report.at("samples"), "new_tokens").is_null();
  if (generates || goal_of(report) == "throughput") {
    view.header.rate = generates ? "Tokens/s" : "Samples/s";
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Json& rate = candidates[i].at(generates ? "tokens_per_second" : "samples_per_second");
      view.rows[i].rate = rate.is_null() ? "-" : rate_text(read_number(rate));
    }
  }
  view.legend = legend_of(marks);
  if (!verification) view.offers = offers_of(report, view.rows);
  view.notes = read_texts(report.at("notes"));
  if (const std::string cause = read_text(report.at("ended_early")); !cause.empty()) {
    view.notes.push_back(strf("The search ended early ({}).", cause));
  }
  view.verdict = read_text(report.at("verdict"));
  view.next_step = read_text(report.at("next_step"));
  return view;
}

}  // namespace

ReportView view_of(const Json& report) {
  try {
    return read_view(report);
  } catch (const Json::exception& error) {
    refuse_report(error.what());
  }
}

}  // namespace burnish
