// The samples that changed most, and what the gate did and did not see.

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/measure/other_sizes.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"

namespace burnish::page {
namespace {

struct Checks {
  std::vector<std::string> done;
  std::vector<std::string> left;
};

void add_answers(const Report& report, const Evidence& evidence, Checks& checks) {
  checks.done.push_back(
      strf("The type and shape of every output, and where it is not finite, "
           "against the source's on {}.",
           counted(evidence.samples, report.random_inputs ? "random input" : "sample")));
  if (!evidence.drop) {
    checks.done.push_back(
        strf("Every value is within atol {:g} and rtol {:g}. The largest difference is {:.2g}.",
             report.atol, report.rtol, evidence.largest_difference));
  } else {
    const bool held_out = evidence.held_out && !report.calibration.empty();
    checks.done.push_back(
        strf("The {} drop is {}%, with a 90% upper bound of {}%{}. So on fresh data from the same "
             "source, it is within the budget in at least 9 runs of 10.",
             report.metric, points_text(evidence.drop->value), points_text(evidence.drop->high),
             held_out ? ", on samples that the search did not calibrate on" : ""));
    checks.left.emplace_back(
        "Each answer on its own. The budget bounds the drop over all samples, "
        "and one sample can change by more.");
  }
  if (evidence.labelled_drop) {
    checks.done.push_back(strf(
        "On your labels, {} drops by {}{}.", report.metric == "top1" ? "accuracy" : report.metric,
        estimate_text(*evidence.labelled_drop, points_text, '%'),
        evidence.source_accuracy ? ", from " + percent(*evidence.source_accuracy) : ""));
  } else if (!report.labelled) {
    checks.left.emplace_back(
        "Accuracy. There were no labels, so the source's answers count as right.");
  }
}

void add_shapes(const Report& report, const Settings& settings, Checks& checks) {
  std::vector<std::string> shapes;
  for (const auto& [name, shape] : report.typical_shapes)
    shapes.push_back(name + " " + to_string(shape));
  if (!settings.fixed_shapes.empty()) {
    checks.done.push_back(strf("The shapes that it is compiled for: {}.", join(shapes)));
    checks.left.emplace_back(
        "Other shapes, in this version. The package serves them with another "
        "one, which passed the accuracy check too.");
    return;
  }
  std::vector<std::string> batches;
  for (const int batch : report.batches_checked) batches.push_back(std::to_string(batch));
  checks.done.push_back(strf("Batch {} {}, and the smallest and largest shapes among the samples.",
                             batches.size() == 1 ? "size" : "sizes", join(batches, " and ")));
  for (const auto& [name, range] : settings.shape_ranges) {
    std::vector<std::string> axes;
    for (const int64_t least : range.least) {
      const int64_t own = range.most.at(axes.size());
      axes.push_back(own == least      ? std::to_string(own)
                     : own >= kAnySize ? "any"
                                       : strf("{} to {}", least, own));
    }
    checks.done.push_back(
        strf("Sizes of {} within [{}]. The package serves others with another variant.", name,
             join(axes)));
  }
  checks.left.push_back(
      strf("The ranking at other shapes than the timed call's: {}.", join(shapes)));
}

void add_data(const Report& report, Checks& checks) {
  if (report.random_inputs) {
    checks.left.emplace_back("Real data. The inputs were random.");
    return;
  }
  checks.left.emplace_back(
      "Data unlike your samples. Samples that differ from what you serve void the result.");
  const size_t count = report.sample_count;
  const size_t used = report.calibration.size() + report.held_out.size();
  if (used < count) checks.left.push_back(strf("{} of the {} samples.", count - used, count));
}

void add_race(const Report& report, Checks& checks) {
  const auto timed = std::ranges::count_if(
      report.candidates, [](const Candidate& row) { return row.seconds.has_value(); });
  if (timed > 1 && report.goal.tunes_load) {
    checks.done.push_back(
        strf("The speed of {} candidates, each with all its callers busy at once, on {}.", timed,
             report.hardware.processor));
    checks.left.emplace_back(
        "The time that a sample waits for its batch to fill, or for a free stream.");
  } else if (timed > 1) {
    checks.done.push_back(strf("The speed of {} candidates at batch {}, on {}.", timed,
                               report.batch, report.hardware.processor));
  }
  checks.left.emplace_back(
      "Other processors and runtime versions, and speed beside other work. "
      "On a new machine, run burnish verify.");
  if (report.new_tokens > 0)
    checks.left.emplace_back("Texts that are longer than the continuations.");
  if (!report.max_drop) {
    checks.left.emplace_back(
        "What a budget would buy. There was none, so nothing lossy could win.");
  }
  if (!report.ended_early.empty())
    checks.left.push_back(
        strf("The rest of the search, which ended early ({}).", report.ended_early));
}

}  // namespace

Json samples_section(const Report& report) {
  const std::string title = "Samples that changed most";
  if (report.winner == 0) {
    return section("samples", title,
                   {footnote("None: no other version takes the original's place.")});
  }
  const auto samples = evidence_of(report.candidates[report.winner]).most_changed;
  if (samples.empty()) return section("samples", title, {footnote("Not measured.")});

  Table table{{{"Sample", "index"}, {"Change of the output", "bar after"}, {"Class", "figure"}}};
  for (const SampleChange& sample : samples) {
    table.rows.push_back({{{std::to_string(sample.sample)},
                           {points_text(sample.change) + "%", "", sample.change},
                           {sample.other_answer ? "changes" : "stays"}}});
  }
  const bool classes = report.metric == "top1";
  if (!classes) table.remove_column(2);
  return section("samples", title,
                 {table_block(table),
                  footnote(strf("Samples count from 0, in the order of your data. The change is "
                                "the winner's relative L2 error on the sample's worst output.{}",
                                classes ? " Changed answers come first." : ""))});
}

Json checks_section(const Report& report) {
  const Candidate& winner = report.candidates[report.winner];
  const std::string mention = cells_of(report, report.winner).mention();
  Checks checks;
  std::string subject = strf("Nothing replaces {}, which the others were compared with.", mention);
  if (!report.passed.value_or(true)) {
    subject = "The verification failed, for the reasons in the verdict.";
  } else if (report.winner != 0) {
    subject = strf("For {}, in the runtime and with the settings that it ships with.", mention);
    add_answers(report, evidence_of(winner), checks);
    add_shapes(report, winner.settings, checks);
  }
  add_data(report, checks);
  add_race(report, checks);
  const Facts facts = {{"Metric", report.metric_detail},
                       {"Layers kept in float", join(winner.float_layers)}};
  return section("checks", "What was and was not checked",
                 {paragraph(subject), checklist(checks.done, checks.left), facts_block(facts)});
}

}  // namespace burnish::page
