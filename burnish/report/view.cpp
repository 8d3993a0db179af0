#include "burnish/report/view.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/report/figures.h"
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
};

std::string text(const Json& json) {
  return json.is_null() ? "" : printable(json.get_ref<const std::string&>());
}

double number(const Json& json) { return json.is_null() ? NAN : json.get<double>(); }

std::vector<std::string> texts(const Json& list) {
  std::vector<std::string> result;
  for (const Json& item : list) result.push_back(item.is_string() ? text(item) : item.dump());
  return result;
}

std::string estimate_text(const Json& estimate, std::string (*figure)(double), char unit) {
  return strf("{}{} [{}, {}]", figure(number(estimate.at("value"))), unit,
              figure(number(estimate.at("low"))), figure(number(estimate.at("high"))));
}

std::string runtime_cell(const Json& candidate, int default_threads, Marks& marks) {
  std::string cell = text(candidate.at("runtime"));
  if (cell.empty()) return "-";
  const auto settings = candidate.at("settings").get<Settings>();
  if (settings.threads != default_threads) {
    cell += strf(" {}t", settings.threads);
    marks.threads = true;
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
  const std::string outcome = text(candidate.at("outcome"));
  const std::string reason = text(candidate.at("reason"));
  return reason.empty() && outcome != "lost" ? outcome : reason;
}

ReportRow row_of(const Json& candidate, int default_threads, Marks& marks) {
  const Json& milliseconds = candidate.at("milliseconds");
  const Json& speedup = candidate.at("speedup");
  const auto bytes = candidate.at("bytes").get<uint64_t>();
  marks.speedup = marks.speedup || !speedup.is_null();
  return {.winner = candidate.at("outcome") == "winner",
          .name = text(candidate.at("name")),
          .runtime = runtime_cell(candidate, default_threads, marks),
          .time = milliseconds.is_null() ? "-" : duration_text(number(milliseconds) / 1e3),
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
  job += strf(", batch {}, {}, ", samples.at("batch").get<int>(),
              counted(static_cast<uint64_t>(threads), "thread"));
  if (gate.at("max_drop").is_null()) return job + "lossless only";
  return job + strf("{} budget {:g}%", text(gate.at("metric")), 100 * number(gate.at("max_drop")));
}

std::string values_text(const Json& infos) {
  std::vector<std::string> parts;
  for (const Json& item : infos) {
    const auto info = item.get<ValueInfo>();
    parts.push_back(printable(info.name + " " + describe(info)));
  }
  return join(parts);
}

std::vector<std::pair<std::string, std::string>> details_of(const Json& report) {
  const Json& gate = report.at("gate");
  const Json& winner = report.at("candidates").at(report.at("winner").get<size_t>());
  const Json& accuracy = winner.at("source_accuracy");
  const Json& labelled = winner.at("labelled_drop");
  std::vector<std::string> versions;
  for (const auto& item : report.at("runtime_versions").items()) {
    versions.push_back(printable(item.key()) + " " + text(item.value()));
  }
  std::vector<std::pair<std::string, std::string>> details = {
      {"Inputs", values_text(report.at("inputs"))},
      {"Outputs", values_text(report.at("outputs"))},
      {"Metric", text(gate.at("metric_detail"))},
      {"Source's accuracy", accuracy.is_null() ? "" : percent(number(accuracy))},
      {"Labelled drop", labelled.is_null() ? "" : estimate_text(labelled, points_text, '%')},
      {"Layers kept in float", join(texts(winner.at("float_layers")))},
      {"Lossless means",
       strf("within atol {:g} and rtol {:g}", number(gate.at("atol")), number(gate.at("rtol")))},
      {"Batch sizes checked", join(texts(gate.at("batches_checked")))},
      {"Seed", std::to_string(report.at("samples").at("seed").get<uint64_t>())},
      {"Processor features", join(texts(report.at("hardware").at("features")))},
      {"Runtimes", join(versions)},
      {"Elapsed", duration_text(number(report.at("elapsed")))},
      {"Burnish", text(report.at("burnish"))}};
  std::erase_if(details, [](const auto& detail) { return detail.second.empty(); });
  return details;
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
  view.source = text(report.at("source"));
  view.processor = text(report.at("hardware").at("processor"));
  view.job = job_of(report, threads);
  view.header = {false,      "Candidate", "Runtime", "Time",
                 "Speed-up", "Drop",      "Size",    verification ? "Remark" : "Why it lost"};
  Marks marks;
  for (const Json& candidate : candidates) view.rows.push_back(row_of(candidate, threads, marks));
  if (view.rows[0].time != "-") view.rows[0].speedup = "baseline";
  view.legend = legend_of(marks);
  view.notes = texts(report.at("notes"));
  if (const std::string cause = text(report.at("ended_early")); !cause.empty()) {
    view.notes.push_back(strf("The search ended early ({}).", cause));
  }
  view.verdict = text(report.at("verdict"));
  view.next_step = text(report.at("next_step"));
  view.details = details_of(report);
  return view;
}

}  // namespace

ReportView view_of(const Json& report) {
  try {
    return read_view(report);
  } catch (const Json::exception& error) {
    throw InputError(strf("the report is damaged: {}.\nOptimize the model again.", error.what()));
  }
}

}  // namespace burnish
