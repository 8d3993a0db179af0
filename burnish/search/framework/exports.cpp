#include "burnish/search/framework/exports.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/search/driver.h"
#include "burnish/search/trial/sample_split.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// A runner is built only if that takes less time than this many calls of the baseline.
constexpr double kPaybackCalls = 50'000;

// An exporter drops unused inputs, and names dynamic axes after its own symbols.
Model with_source_interface(Model model, const FrameworkModel& source) {
  Graph& graph = model.graph;
  std::map<std::string, std::string> names;
  for (const ValueInfo& input : graph.inputs) {
    const auto own = std::ranges::find(source.inputs, input.name, &ValueInfo::name);
    if (own == source.inputs.end() || own->dtype != input.dtype) {
      throw Unsupported(strf("the export has the input '{}' ({}), which the source lacks.",
                             input.name, describe(input)));
    }
    if (!input.shape || !own->shape || input.shape->size() != own->shape->size()) continue;
    for (size_t axis = 0; axis < own->shape->size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (!name.empty()) names[name] = (*own->shape)[axis].name;
    }
  }
  if (names_of(graph.outputs) != names_of(source.outputs)) {
    throw Unsupported(strf("the export has the outputs {}, not {}.",
                           quoted_list(names_of(graph.outputs)),
                           quoted_list(names_of(source.outputs))));
  }
  for (ValueInfo& output : graph.outputs) {
    if (!output.shape) continue;
    for (Dim& dim : *output.shape) dim.name = names[dim.name];
  }
  graph.inputs = source.inputs;
  drop_annotations(graph);
  return model;
}

Calls calls_at(Trials& trials, const std::vector<Shapes>& shapes) {
  Calls calls;
  for (const Shapes& resized : shapes) {
    Call call = trials.testbed().timed.front();
    call.resized = resized;
    try {
      trials.testbed().reference->compute({call});
      calls.push_back(call);
    } catch (const InputError&) {
      // No version owes an answer where the source has none.
      continue;
    }
  }
  return calls;
}

bool accept_export(Trials& trials, const Base& base, Id& id) {
  id = trials.add(
      {base.name, trials.job().reference->name(), trials.testbed().settings, true, base.files});
  if (trials.judge(id, trials.testbed().quick, "")) trials.time_roughly({id});
  if (!trials.in_running(id) || !make_winner(trials, id)) return false;
  trials.result().outputs = read_onnx(base.files.front()).graph.outputs;
  return true;
}

// One that runs but misses the tolerance is added to `inexact`.
std::optional<Base> try_export(Trials& trials, const Exporter& exporter, Id& id,
                               std::vector<Base>& inexact) {
  const Job& job = trials.job();
  Export exported;
  Base base;
  try {
    exported = write_export(job, exporter);
    base.name = exporter.name;
    base.files = store_model(job, with_source_interface(read_onnx(exported.model), *job.framework));
  } catch (const Error& failure) {
    id = trials.add_unbuilt(exporter.name, true, excuse(failure));
    return std::nullopt;
  }
  fs::remove_all(exported.model.parent_path());

  trials.check_also(calls_at(trials, exported.unseen_shapes));
  if (accept_export(trials, base, id)) return base;
  if (trials.row(id).outcome == Outcome::rejected) inexact.push_back(std::move(base));
  return std::nullopt;
}

// Empty if the runner is worth building.
std::string objection_to(Trials& trials, const FrameworkRunner& runner) {
  const Job& job = trials.job();
  if (runner.build_seconds == 0 || !job.options.runtimes.empty()) return "";
  const std::string cost = strf("compiling takes about {:g} s", runner.build_seconds);
  if (trials.speed(trials.result().winner) > runner.most_gain) {
    return strf("not tried: {}, and seldom gains over {:g}x", cost, runner.most_gain);
  }
  if (runner.build_seconds > kPaybackCalls * trials.call_seconds()) {
    return strf("not tried: {}, too long for so small a model", cost);
  }
  if (2 * runner.build_seconds > job.watch.remaining()) {
    return strf("not tried: {}, and time is short", cost);
  }
  return "";
}

}  // namespace

void drop_annotations(Graph& graph) {
  graph.opaque.clear();
  for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (ValueInfo& info : *infos) info.opaque.clear();
  }
  for (Node& node : graph.nodes) {
    node.opaque.clear();
    for (auto& [name, attribute] : node.attributes) {
      auto* body = std::get_if<Subgraph>(&attribute);
      if (!body) continue;
      Graph copy = **body;
      drop_annotations(copy);
      *body = std::make_shared<const Graph>(std::move(copy));
    }
  }
}

std::string export_fault(const Candidate& row) {
  return strf("'{}': {}", row.name, as_clause(row.reason));
}

bool accept_inexact_export(Trials& trials, const std::function<bool()>& gate_one) {
  if (!allows_lossy(trials)) return false;
  trials.testbed().gate->allow_rounding(true);
  const bool accepted = trials.result().inexact_export = gate_one();
  trials.testbed().gate->allow_rounding(accepted);
  if (accepted) {
    trials.result().notes.emplace_back(
        "The export rounds differently from the source, beyond the lossless tolerance. So every "
        "other version counts as lossy, and was held to the budget.");
  }
  return accepted;
}

std::optional<Base> verified_export(Trials& trials) {
  const Job& job = trials.job();
  // Without an export there is nothing to save, so only the user may cut it short.
  job.watch.set_limit(INFINITY);
  std::optional<Base> base;
  std::vector<std::string> reasons;
  std::vector<Base> inexact;
  for (const Exporter& exporter : job.framework->exporters) {
    Id id = kBaseline;
    const size_t hits = job.cache->hits();
    const size_t earlier = inexact.size();
    base = try_export(trials, exporter, id, inexact);
    if (!base && job.cache->hits() > hits && job.cache->forget(export_key(exporter))) {
      trials.row(id).reason = "the cache's copy may be out of date";
      inexact.resize(earlier);
      base = try_export(trials, exporter, id, inexact);
    }
    if (base) break;
    reasons.push_back(export_fault(trials.row(id)));
  }
  for (const Base& own : inexact) {
    Id id = kBaseline;
    if (!base && accept_inexact_export(trials, [&] { return accept_export(trials, own, id); }))
      base = own;
  }
  // The check of an inexact export takes all the samples, from the source and from itself.
  fit_time_limit(job, kSearchPasses * trials.testbed().pass_seconds, trials.result());
  job.watch.set_limit(job.time_limit);
  if (!base) trials.result().export_failure = join(reasons, "; ");
  trials.answer_the_rest();
  if (!base) return base;
  // Only now is it known which classes the samples show, and how fast the export is.
  Model model = read_onnx(base->files.front());
  name_products(model.graph);
  base->graphs = {study_of(trials, std::move(model))};
  return base;
}

void race_runners(Trials& trials) {
  // A runner has no file to be small.
  if (trials.result().goal.by_size) return;
  const auto& runners = trials.job().framework->runners;
  Driver driver(trials);
  driver.enter({trials.result().winner});
  for (const FrameworkRunner& runner : std::span(runners).subspan(1)) {
    const std::string name = runner.runtime->name();
    const bool lossless = runner.precision == "f32";
    if (!runner.raced || !may_win(trials.job(), name)) continue;
    if (!runner.runtime->availability().available) continue;
    if (!lossless && (!trials.held_out().is_open() || !allows_lossy(trials))) continue;
    const Id id = trials.add({"original", name, trials.row(kBaseline).settings, lossless});
    trials.row(id).reason = objection_to(trials, runner);
    if (!trials.row(id).reason.empty()) continue;
    if (trials.judge(id, trials.testbed().quick, "Trying")) trials.time_roughly({id});
    if (!trials.in_running(id)) continue;
    driver.enter({id});
    // Whether the next is worth building depends on the winner.
    if (lossless) driver.run();
  }
  driver.run();
}

void note_what_is_saved(Result& result) {
  if (result.shipped.empty()) {
    if (result.export_failure.empty()) result.export_failure = "the search ended before it had one";
    result.notes.push_back(strf("There is no verified ONNX version, so none can be saved: {}.",
                                result.export_failure));
    return;
  }
  if (result.shipped.front().candidate == result.winner) return;
  const Candidate& saved = result.candidates[result.shipped.front().candidate];
  result.notes.push_back(
      strf("The winner needs the model in {}. A saved package holds the best ONNX version, {}{}.",
           result.candidates.front().runtime, title_of(saved),
           saved.speedup ? strf(", at {:.2f}x the original's speed", saved.speedup->value) : ""));
}

}  // namespace burnish
