// A package for several kinds of machine: merge(), and optimize() on a package.

#include "burnish/package/machines.h"

#include <nlohmann/json.hpp>

#include "burnish/api/optimize.h"
#include "burnish/api/package.h"
#include "burnish/api/workshop.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/compare.h"

namespace burnish {
namespace {

// Two lossless versions may each be a tolerance away from their source.
constexpr Tolerance kSameModel{0.01, 0.01};

// Nothing if the model has no answer to synthetic input.
std::optional<TensorMap> lossless_answer(const Package::State& state, const TensorMap& inputs,
                                         Runtime& runtime) {
  const LoadedVariant& lossless = state.variants.back();
  try {
    if (!state.generates) return runtime.prepare(lossless.model, {})->run(inputs);
    return runtime.prepare_decoder(lossless.model, lossless.encoder_model, {})->run(inputs);
  } catch (const RuntimeFailure&) {
    return std::nullopt;
  }
}

void require_one_model(const std::vector<Package>& packages, const Host& host) {
  const Package::State& first = packages.front().state();
  Probe probe;
  Json::parse(first.report).at("samples").at("shapes").get_to(probe.shapes);
  const TensorMap inputs = probe_inputs(probe, first.inputs);
  const auto runtime = worker_for("onnxruntime", host);
  const auto expected = lossless_answer(first, inputs, *runtime);
  for (size_t i = 1; expected && i < packages.size(); ++i) {
    const auto answer = lossless_answer(packages[i].state(), inputs, *runtime);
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
  const fs::path folder = fs::canonical(state->scratch.emplace().path()) / "package";
  state->folder = merge_packages(folders, folder);
  return state;
}

// What was left at its default is as the package was made.
OptimizeOptions inherited(OptimizeOptions options, const Json& report) {
  const OptimizeOptions made = options_made_with(report, options.metric_function);
  const OptimizeOptions defaults;
  if (!options.max_drop) options.max_drop = made.max_drop;
  if (options.metric.empty() && !options.metric_function) options.metric = made.metric;
  if (options.atol == defaults.atol) options.atol = made.atol;
  if (options.rtol == defaults.rtol) options.rtol = made.rtol;
  if (options.goal == defaults.goal) options.goal = report.value("goal", defaults.goal);
  if (options.goal == "throughput" && !options.max_latency) options.max_latency = made.max_latency;
  if (options.goal != "throughput" && !options.batch && options.shapes.empty())
    options.batch = made.batch;
  return options;
}

}  // namespace

Package merge(const std::vector<Package>& packages, const Host& host) {
  return merge_machines(packages, false, host);
}

Package merge_machines(const std::vector<Package>& packages, bool newest_first, const Host& host) {
  if (packages.empty()) throw InputError("there are no packages to merge.\nGive at least one.");
  for (const Package& package : packages) require_variants(package.state(), "merged");
  auto state = merged(packages, newest_first);
  require_one_model(packages, host);
  return open_package(std::move(state), {}, host, "the merged package");
}

Package optimize(const Package& package, const Data& data, const OptimizeOptions& given,
                 const Host& host) {
  const Package::State& state = package.state();
  require_variants(state, "optimized again");
  if (state.generates) {
    throw Unsupported(
        "a package that generates text lacks the source that it is judged against.\nOptimize the "
        "source on this machine, and join the packages with burnish.merge.");
  }
  const Json report = Json::parse(state.report);
  const OptimizeOptions options = inherited(given, report);
  if (std::holds_alternative<std::monostate>(data) && options.max_drop) {
    throw InputError(
        "the package has a budget, which only real samples can show to be held.\nGive them with "
        "--data.");
  }
  Source source{.name = report.at("source"), .side_files = state.side_files, .call = state.call};
  source.model = read_onnx(state.variants.back().model, &source.files);
  source.model.graph.inputs = state.inputs;
  if (const Json& fitted = report.at("gate").at("temperature"); fitted.is_number())
    source.temperature = fitted.get<double>();
  return open_new_package(merged({optimize(std::move(source), data, options, host), package}),
                          host);
}

}  // namespace burnish
