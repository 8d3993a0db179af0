#include "burnish/search/framework.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/search/finalists.h"
#include "burnish/search/selection.h"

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

Calls calls_at(Arena& arena, const std::vector<Shapes>& shapes) {
  Calls calls;
  for (const Shapes& resized : shapes) {
    Call call = arena.course().timed.front();
    call.resized = resized;
    try {
      arena.course().reference->compute({call});
      calls.push_back(call);
    } catch (const InputError&) {
      // No version owes an answer where the source has none.
      continue;
    }
  }
  return calls;
}

bool crown_export(Arena& arena, const Recipe& recipe, Id& id) {
  id = arena.add(
      {recipe.name, arena.job().reference->name(), arena.course().settings, true, recipe.files});
  if (arena.judge(id, arena.course().quick, "")) arena.time_roughly(id);
  if (!arena.in_running(id) || !crown(arena, id)) return false;
  arena.result().outputs = recipe.model.graph.outputs;
  return true;
}

// One that runs but misses the tolerance is added to `inexact`.
std::optional<Recipe> try_export(Arena& arena, const Exporter& exporter, Id& id,
                                 std::vector<Recipe>& inexact) {
  const Job& job = arena.job();
  Export exported;
  Recipe recipe;
  try {
    exported = write_export(job, exporter);
    recipe = store_recipe(job, exporter.name,
                          with_source_interface(read_onnx(exported.model), *job.framework));
  } catch (const Error& failure) {
    id = add_unbuilt(arena, exporter.name, true, excuse(failure));
    return std::nullopt;
  }
  recipe.model = read_onnx(recipe.files.front());
  fs::remove_all(exported.model.parent_path());

  arena.check_also(calls_at(arena, exported.unseen_shapes));
  if (crown_export(arena, recipe, id)) return recipe;
  if (arena.row(id).outcome == Outcome::rejected) inexact.push_back(std::move(recipe));
  return std::nullopt;
}

// Empty if the runner is worth building.
std::string objection_to(Arena& arena, const FrameworkRunner& runner) {
  const Job& job = arena.job();
  if (runner.build_seconds == 0 || !job.options.runtimes.empty()) return "";
  const std::string cost = strf("compiling takes about {:g} s", runner.build_seconds);
  if (arena.speed(arena.result().winner) > runner.most_gain) {
    return strf("not tried: {}, and seldom gains over {:g}x", cost, runner.most_gain);
  }
  if (runner.build_seconds > kPaybackCalls * arena.call_seconds()) {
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
  std::string reason = row.reason;
  if (reason.ends_with('.')) reason.pop_back();
  return strf("'{}': {}", row.name, reason);
}

bool crown_inexact_export(Arena& arena, const std::function<bool()>& crown_one) {
  if (!allows_lossy(arena)) return false;
  arena.course().gate->allow_rounding(true);
  const bool crowned = arena.result().inexact_export = crown_one();
  arena.course().gate->allow_rounding(crowned);
  if (crowned) {
    arena.result().notes.emplace_back(
        "The export rounds differently from the source, beyond the lossless tolerance. So every "
        "other version counts as lossy, and was held to the budget.");
  }
  return crowned;
}

std::optional<Recipe> verified_export(Arena& arena) {
  const Job& job = arena.job();
  // Without an export there is nothing to save, so only the user may cut it short.
  job.watch.set_limit(INFINITY);
  std::optional<Recipe> recipe;
  std::vector<std::string> reasons;
  std::vector<Recipe> inexact;
  for (const Exporter& exporter : job.framework->exporters) {
    Id id = kBaseline;
    const size_t hits = job.cache->hits();
    recipe = try_export(arena, exporter, id, inexact);
    if (!recipe && job.cache->hits() > hits && job.cache->forget(export_key(exporter))) {
      arena.row(id).reason = "the cache's copy is out of date";
      recipe = try_export(arena, exporter, id, inexact);
    }
    if (recipe) break;
    reasons.push_back(export_fault(arena.row(id)));
  }
  for (const Recipe& own : inexact) {
    Id id = kBaseline;
    if (!recipe && crown_inexact_export(arena, [&] { return crown_export(arena, own, id); }))
      recipe = own;
  }
  job.watch.set_limit(job.options.time_limit);
  if (!recipe) arena.result().export_failure = join(reasons, "; ");
  arena.answer_the_rest();
  return recipe;
}

void race_runners(Arena& arena) {
  // A runner has no file to be small.
  if (arena.result().goal.by_size) return;
  const auto& runners = arena.job().framework->runners;
  std::vector<Contender> lossy;
  for (const FrameworkRunner& runner : std::span(runners).subspan(1)) {
    const std::string name = runner.runtime->name();
    const bool lossless = runner.precision == "f32";
    if (!runner.raced || !may_win(arena.job(), name)) continue;
    if (!runner.runtime->availability().available) continue;
    if (!lossless && (!arena.held_out().is_open() || !allows_lossy(arena))) continue;
    const Id id = arena.add({"original", name, arena.row(kBaseline).settings, lossless});
    arena.row(id).reason = objection_to(arena, runner);
    if (!arena.row(id).reason.empty()) continue;
    if (arena.judge(id, arena.course().quick, "Trying")) arena.time_roughly(id);
    if (lossless && challenges(arena, id)) crown(arena, id);
    if (const auto contender = lossless ? std::nullopt : steer(arena, {id}))
      lossy.push_back(*contender);
  }
  hold_final(arena, pick_finalists(arena, std::move(lossy)));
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
