// The samples that changed most, and what the gate did and did not see.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/measure/other_sizes.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/pareto_front.h"
#include "burnish/report/printable.h"

namespace burnish::page {
namespace {

struct Checks {
  std::vector<std::string> done;
  std::vector<std::string> left;
};

std::string answer_text(const Json& sample) {
  const Json& from = optional_field(sample, "from");
  const Json& to = optional_field(sample, "to");
  if (from.is_null() || to.is_null())
    return optional_field(sample, "other_answer") == true ? "changes" : "stays";
  if (from == to) return strf("stays {}", from.get<int64_t>());
  return strf("{} \u2192 {}", from.get<int64_t>(), to.get<int64_t>());
}

void add_answers(const Report& report, const Json& judged, Checks& checks) {
  const Json& gate = report.json.at("gate");
  const Json& samples = report.json.at("samples");
  const bool random = samples.at("random").get<bool>();
  const auto count = judged.at("samples").get<uint64_t>();
  const bool held_out = judged.at("held_out").get<bool>() && !samples.at("steering").empty();
  const std::string on = counted(count, random ? "random input" : "sample");

  checks.done.push_back(
      strf("The type and shape of every output, and where it is not finite, "
           "against the source's on {}.",
           on));
  if (const Json& drop = judged.at("drop"); drop.is_null()) {
    checks.done.push_back(
        strf("Every value is within atol {:g} and rtol {:g}. The largest difference is {:.2g}.",
             read_number(gate.at("atol")), read_number(gate.at("rtol")),
             read_number(judged.at("largest_difference"))));
  } else {
    checks.done.push_back(
        strf("The {} drop is {}%, with a 90% upper bound of {}%{}. So on fresh data from the same "
             "source, it is within the budget in at least 9 runs of 10.",
             read_text(gate.at("metric")), points_text(read_number(drop.at("value"))),
             points_text(read_number(drop.at("high"))),
             held_out ? ", on samples that neither calibrated nor steered the search" : ""));
    checks.left.emplace_back(
        "Each answer on its own. The budget bounds the drop over all samples, "
        "and one sample can change by more.");
  }
  if (const Json& labelled = judged.at("labelled_drop"); !labelled.is_null()) {
    const Json& accuracy = judged.at("source_accuracy");
    checks.done.push_back(
        strf("Accuracy on your labels drops by {}{}.", estimate_text(labelled, points_text, '%'),
             accuracy.is_null() ? "" : ", from " + percent(read_number(accuracy))));
  } else if (!samples.at("labelled").get<bool>()) {
    checks.left.emplace_back(
        "Accuracy. There were no labels, so the source's answers count as right.");
  }
}

void add_shapes(const Report& report, const Json& judged, Checks& checks) {
  std::vector<std::string> shapes;
  for (const auto& item : report.json.at("samples").at("shapes").items()) {
    shapes.push_back(printable(item.key()) + " " + to_string(item.value().get<Shape>()));
  }
  if (!judged.at("settings").at("fixed_shapes").empty()) {
    checks.done.push_back(strf("The shapes that it is compiled for: {}.", join(shapes)));
    checks.left.emplace_back(
        "Other shapes, in this version. The package serves them with another "
        "one, which passed the gate too.");
    return;
  }
  const std::vector<std::string> batches = read_texts(report.json.at("gate").at("batches_checked"));
  checks.done.push_back(strf("Batch {} {}, and the smallest and largest shapes among the samples.",
                             batches.size() == 1 ? "size" : "sizes", join(batches, " and ")));
  for (const auto& [name, range] : optional_field(judged.at("settings"), "shape_ranges").items()) {
    std::vector<std::string> axes;
    const auto most = range.at("max").get<Shape>();
    for (const int64_t least : range.at("min").get<Shape>()) {
      const int64_t own = most.at(axes.size());
      axes.push_back(own == least      ? std::to_string(own)
                     : own >= kAnySize ? "any"
                                       : strf("{} to {}", least, own));
    }
    checks.done.push_back(
        strf("Sizes of {} within [{}]. The package serves others with another variant.",
             printable(name), join(axes)));
  }
  checks.left.push_back(
      strf("The ranking at other shapes than the timed call's: {}.", join(shapes)));
}

void add_data(const Report& report, Checks& checks) {
  const Json& samples = report.json.at("samples");
  if (samples.at("random").get<bool>()) {
    checks.left.emplace_back("Real data. The inputs were random.");
    return;
  }
  checks.left.emplace_back(
      "Data unlike your samples. Samples that differ from what you serve void the result.");
  const auto count = samples.at("count").get<size_t>();
  const size_t used = samples.at("steering").size() + samples.at("held_out").size();
  if (used < count) checks.left.push_back(strf("{} of the {} samples.", count - used, count));
}

void add_race(const Report& report, Checks& checks) {
  const Json& candidates = report.json.at("candidates");
  const auto timed = std::count_if(candidates.begin(), candidates.end(), [](const Json& candidate) {
    return !candidate.at("milliseconds").is_null();
  });
  if (timed > 1 && goal_of(report.json) == "throughput") {
    checks.done.push_back(
        strf("The speed of {} candidates, each with all its callers busy at once, on {}.", timed,
             report.view.processor));
    checks.left.emplace_back(
        "The time that a sample waits for its batch to fill, or for a free stream.");
  } else if (timed > 1) {
    checks.done.push_back(strf("The speed of {} candidates at batch {}, on {}.", timed,
                               report.json.at("samples").at("batch").get<int>(),
                               report.view.processor));
  }
  const bool generates = !optional_field(report.json.at("samples"), "new_tokens").is_null();
  checks.left.push_back(
      strf("Other processors and runtime versions, and speed beside other work. "
           "On a new machine, {}.",
           generates ? "optimize it again" : "run burnish verify"));
  if (generates) checks.left.emplace_back("Texts that are longer than the continuations.");
  if (report.json.at("gate").at("max_drop").is_null()) {
    checks.left.emplace_back(
        "What a budget would buy. There was none, so nothing lossy could win.");
  }
  if (const std::string cause = read_text(report.json.at("ended_early")); !cause.empty()) {
    checks.left.push_back(strf("The rest of the search, which ended early ({}).", cause));
  }
}

}  // namespace

Json samples_section(const Report& report) {
  const std::string title = "Samples that changed most";
  if (report.winner() == 0) {
    return section("samples", title,
                   {footnote("None: no other version takes the original's place.")});
  }
  const Json& samples = optional_field(report.candidate(report.winner()), "most_changed");
  if (samples.empty()) return section("samples", title, {footnote("Not measured.")});

  double most = 0;
  bool classes = report.json.at("gate").at("metric") == "top1";
  for (const Json& sample : samples) {
    most = std::fmax(most, read_number(sample.at("change")));
    classes = classes || !optional_field(sample, "from").is_null();
  }
  Table table{{{"Sample", "index"}, {"Change of the output", "bar after"}}};
  if (classes) table.columns.push_back({"Class", "figure"});
  for (const Json& sample : samples) {
    const double change = read_number(sample.at("change"));
    Row& row = table.rows.emplace_back();
    row.cells = {{std::to_string(sample.at("sample").get<uint64_t>())},
                 {points_text(change) + "%", "", change / most}};
    if (classes) row.cells.push_back({answer_text(sample)});
  }
  return section("samples", title,
                 {table_block(table),
                  footnote(strf("Samples count from 0, in the order of your data. The change is "
                                "the winner's relative L2 error on the sample's worst output.{}",
                                classes ? " Changed answers come first." : ""))});
}

Json checks_section(const Report& report) {
  const Json& winner = report.candidate(report.winner());
  Checks checks;
  std::string subject =
      strf("Nothing replaces {}, which the others were compared with.", report.mention(0));
  if (optional_field(report.json, "passed") == false) {
    subject = "The verification failed, for the reasons in the verdict.";
  } else if (report.winner() != 0) {
    subject = strf("For {}, in the runtime and with the settings that it ships with.",
                   report.mention(report.winner()));
    add_answers(report, winner, checks);
    add_shapes(report, winner, checks);
  }
  add_data(report, checks);
  add_race(report, checks);
  const Facts facts = {{"Metric", read_text(report.json.at("gate").at("metric_detail"))},
                       {"Layers kept in float", join(read_texts(winner.at("float_layers")))}};
  return section("checks", "What was and was not checked",
                 {paragraph(subject), checklist(checks.done, checks.left), facts_block(facts)});
}

}  // namespace burnish::page
