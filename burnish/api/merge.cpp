// A package for several kinds of machine: merge(), and optimize() on a package.

#include "burnish/api/merge.h"

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/optimize.h"
#include "burnish/api/package.h"
#include "burnish/api/workload.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/compare.h"
#include "burnish/package/build.h"
#include "burnish/package/machines.h"
#include "burnish/package/same_model.h"

namespace burnish {
namespace {

// Two lossless versions may each be a tolerance away from their source.
constexpr Tolerance kSameModel{0.01, 0.01};

TensorMap synthetic_call(const PackageFolder& package) {
  const Manifest& manifest = package.manifest;
  return probe_inputs({.shapes = manifest.machines.front().report.typical_shapes},
                      manifest.components.front().inputs);
}

// Nothing if the model has no answer.
std::optional<TensorMap> answer_of(const fs::path& folder, const Variant& model, bool generates,
                                   const TensorMap& inputs, const Host& host) {
  try {
    const auto runtime = make_worker(kReferenceRuntime, host.libraries);
    return open_stored(*runtime, folder, model, generates)->run(inputs);
  } catch (const RuntimeFailure& failure) {
    excuse(failure);
    return std::nullopt;
  }
}

std::optional<TensorMap> lossless_answer(const PackageFolder& package, const TensorMap& inputs,
                                         const Host& host) {
  Variant lossless = variants_of(package.manifest, 0).back();
  lossless.settings = {};
  return answer_of(package.path, lossless, package.manifest.has_feature(kGeneration), inputs, host);
}

bool disagree(const std::optional<TensorMap>& a, const std::optional<TensorMap>& b) {
  return a && b && !compare(*a, *b, kSameModel).fault.empty();
}

// Nothing if an input has a type of which no synthetic values are made.
std::optional<TensorMap> synthetic_call_if_any(const PackageFolder& package) {
  try {
    return synthetic_call(package);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

void require_one_model(const std::vector<Package>& packages, const Host& host) {
  const PackageFolder& first = packages.front().state().folder;
  const TensorMap inputs = synthetic_call(first);
  const auto expected = lossless_answer(first, inputs, host);
  for (size_t i = 1; expected && i < packages.size(); ++i) {
    const auto answer = lossless_answer(packages[i].state().folder, inputs, host);
    const std::string fault = answer ? compare(*answer, *expected, kSameModel).fault : "it fails";
    if (fault.empty()) continue;
    throw InputError(
        strf("the packages are of different models: on one input, {}.\nOptimize one "
             "model on each machine.",
             fault));
  }
}

std::shared_ptr<Package::State> merged(const std::vector<Package>& packages,
                                       bool newest_first = false) {
  std::vector<PackageFolder> folders;
  for (size_t i = 0; newest_first && i < packages.size(); ++i)
    folders.emplace_back(packages[i].state().folder).manifest.machines.resize(1);
  for (const Package& package : packages) folders.push_back(package.state().folder);
  auto state = std::make_shared<Package::State>();
  state->folder = merge_packages(folders, state->new_folder());
  std::vector<Report>& inherited = state->folder.inherited;
  for (const Package& package : packages) {
    const PackageFolder& own = package.state().folder;
    inherited.insert(inherited.end(), own.inherited.begin(), own.inherited.end());
    for (size_t i = 1; newest_first && i < own.manifest.machines.size(); ++i)
      inherited.push_back(own.manifest.machines[i].report);
  }
  return state;
}

// What was left at its default is as the package was made.
OptimizeOptions inherited(OptimizeOptions options, const Report& report) {
  const OptimizeOptions made = options_made_with(report, options.metric_function);
  const OptimizeOptions defaults;
  if (!options.max_drop) options.max_drop = made.max_drop;
  if (options.metric.empty() && !options.metric_function) options.metric = made.metric;
  if (options.atol == defaults.atol) options.atol = made.atol;
  if (options.rtol == defaults.rtol) options.rtol = made.rtol;
  if (options.goal == defaults.goal) options.goal = report.goal.name;
  const bool tunes_load = goal_named(options.goal).tunes_load;
  if (tunes_load && !options.max_latency) options.max_latency = made.max_latency;
  if (!tunes_load && !options.batch && options.shapes.empty()) options.batch = made.batch;
  return options;
}

}  // namespace

bool answers_differ(const PackageFolder& a, const PackageFolder& b, const Host& host) {
  const auto inputs = synthetic_call_if_any(a);
  return inputs && disagree(lossless_answer(a, *inputs, host), lossless_answer(b, *inputs, host));
}

bool is_another_model(const fs::path& onnx, const PackageFolder& package, const Host& host) {
  std::vector<fs::path> files;
  Graph graph = read_onnx(onnx, &files).graph;
  if (files.size() == 1 && has_model_hash(package, {hash_bytes(hash_file(onnx))})) return false;
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return graph.constants.contains(input.name); });
  if (graph.inputs != package.manifest.components.front().inputs) return true;
  const auto inputs = synthetic_call_if_any(package);
  return inputs && disagree(answer_of("", {.files = {onnx.string()}}, false, *inputs, host),
                            lossless_answer(package, *inputs, host));
}

Package merge(const std::vector<Package>& packages, const Host& host) {
  return merge_machines(packages, false, host);
}

Package merge_machines(const std::vector<Package>& packages, bool newest_first, const Host& host) {
  if (packages.empty()) throw InputError("there are no packages to merge.\nGive at least one.");
  for (const Package& package : packages) require_variants(package.state(), "merged");
  auto state = merged(packages, newest_first);
  require_one_model(packages, host);
  state->folder.is_fresh = newest_first;
  return open_package(std::move(state), {}, host, "the merged package");
}

Package optimize(const Package& package, const Data& data, const OptimizeOptions& given,
                 const Host& host) {
  const Package::State& state = package.state();
  require_variants(state, "optimized again");
  if (state.folder.manifest.has_feature(kInexact)) {
    throw Unsupported(
        "the package has no lossless version to judge against, as its export is inexact.\nOptimize "
        "the source model on this machine, and save it to the same folder.");
  }
  const OptimizeOptions options = inherited(given, state.report);
  if (!is_given(data) && options.max_drop) {
    throw InputError(
        "the package has a budget, which only real samples can show to be held.\nGive them with "
        "--data.");
  }
  Source source{.name = state.report.source,
                .side_files = state.side_files,
                .call = json_text(state.call.json)};
  const Graphs lossless = graphs_of(state.folder.path, state.variants.back());
  source.model = read_onnx(lossless.model, &source.files);
  if (!lossless.encoder.empty()) read_onnx(lossless.encoder, &source.encoder);
  source.model.graph.inputs = state.inputs;
  source.generation = workload_of(state.folder.manifest, state.report)->generator();
  if (source.generation) source.model.graph.outputs = state.outputs;
  source.temperature = state.report.temperature;
  auto both = merged({optimize(std::move(source), data, options, host), package});
  for (const Machine& machine : state.folder.manifest.machines)
    both->folder.inherited.push_back(machine.report);
  return open_new_package(std::move(both), host);
}

}  // namespace burnish
