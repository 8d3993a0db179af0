#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "burnish/api/data.h"
#include "burnish/api/data_options.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/job_setup.h"
#include "burnish/api/optimize.h"
#include "burnish/api/package.h"
#include "burnish/api/workload.h"
#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/measure/evaluator.h"
#include "burnish/report/profile.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

constexpr double kRunSeconds = 1.5;

// The options that choose and shape the samples.
OptimizeOptions sample_options(const ProfileOptions& given, const Data& data) {
  OptimizeOptions options{.batch = given.batch,
                          .threads = given.threads,
                          .shapes = given.shapes,
                          .data_options = given.data_options};
  check_options(options, data);
  if (given.top < 0)
    throw InputError(strf("the count of rows is {}.\nGive 0 for all, or more.", given.top));
  return options;
}

Runtime& chosen_runtime(const JobResources& resources, ProfileRun& run) {
  for (const auto& runtime : resources.runtimes) {
    if (runtime->name() != run.runtime) continue;
    const Availability state = runtime->availability();
    if (!state.available) throw Unsupported(state.reason);
    if (std::ranges::count(state.precisions, run.settings.precision) == 0) {
      throw InputError(strf("{} has no precision '{}' on this processor.\nChoose from {}.",
                            run.runtime, run.settings.precision, quoted_list(state.precisions)));
    }
    run.runtime_version = state.version;
    return *runtime;
  }
  throw InputError(strf("there is no runtime '{}' to profile in.\nChoose from {}.", run.runtime,
                        quoted_list(runtime_names())));
}

// Of a few calls, the one of median size.
Call typical_call(const Dataset& data, std::optional<int> batch) {
  constexpr size_t kSeen = 256;
  std::vector<size_t> samples(std::min(data.size(), kSeen));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = i;
  return median_call(data, data.calls(samples, data.batch(batch)));
}

Profile measure(ProfileRun run, const std::vector<Phase>& phases, const TensorMap& call,
                size_t rows, const ProfileOptions& options, JobResources& resources) {
  if (!options.runtime.empty()) run.runtime = options.runtime;
  if (!options.precision.empty()) run.settings.precision = options.precision;
  if (options.threads) run.settings.threads = *options.threads;
  Runtime& runtime = chosen_runtime(resources, run);
  run.shapes = shapes_of(call);
  run.hardware = this_hardware();
  resources.watch.each("Profiling", 1, [&](size_t) {
    const auto measure_phase = [&](const Phase& phase) {
      return profile_model(runtime, phase.graph, run.settings,
                           {feed_of_phase(phase, call), rows, kRunSeconds},
                           *make_evaluator(resources.reference));
    };
    run.profile = profile_of_phases(as_run_by(runtime.traits(), phases), measure_phase, run.phases);
  });
  resources.watch.each("Measuring the ceiling", 1, [&](size_t) {
    Ceilings ceilings(resources.runtimes, run.settings.threads);
    add_ceilings(run.profile, ceilings);
  });
  const size_t shown =
      options.top == 0 ? run.profile.layers.size() : static_cast<size_t>(options.top);
  return {json_text(profile_json(run)), profile_text(run, shown)};
}

Profile profile_source(Source source, Data data, const ProfileOptions& given, const Host& host) {
  OptimizeOptions options = sample_options(given, data);
  std::optional<FrameworkModel> bound;
  const Dataset dataset = dataset_for(source, data, options, bound, host);
  JobResources resources(host);
  make_loadable(source, resources, host);
  if (bound)
    source.notes.emplace_back("This is the model's ONNX export, whose answers were not checked.");
  const fs::path file =
      bound ? first_export(*bound, resources.watch, resources.scratch) : source.files.front();
  const Call call = typical_call(dataset, options.batch);
  return measure({.source = source.name,
                  .runtime = resources.reference->name(),
                  .settings = {this_hardware().cores},
                  .notes = std::move(source.notes)},
                 {{"", file}}, dataset.feed(call), call.rows, given, resources);
}

}  // namespace

Profile profile(const Package& package, const Data& data, const ProfileOptions& given,
                const Host& host) {
  const Package::State& state = package.state();
  require_variants(state, "profiled");
  OptimizeOptions options = sample_options(given, data);
  const Report& report = state.report;
  const bool random = !is_given(data);
  ScratchFolder scratch;
  std::vector<std::string> notes;
  const auto workload = workload_of(state.folder.manifest, report);
  const Intake intake =
      workload->intake(intake_of(package, options.data_options, scratch), random, notes);
  if (!options.batch && options.shapes.empty()) {
    options.batch = report.batch;
    if (random) options.shapes = timed_shapes(report, intake);
  }
  const Dataset dataset =
      random ? random_dataset(intake, options, notes) : open_dataset(data, intake, {}, host, notes);
  const Call call = typical_call(dataset, options.batch);
  const TensorMap feed = workload->inputs_for(dataset.feed(call));
  const LoadedVariant& variant = state.variants[variant_for(package.state(), feed)];
  Settings settings = variant.settings;
  settings.threads /= std::exchange(settings.streams, 1);
  if (!given.runtime.empty() && given.runtime != variant.runtime) settings.precision = "f32";
  JobResources resources(host);
  return measure({.source = report.source,
                  .variant = variant.name,
                  .runtime = variant.runtime,
                  .settings = settings,
                  .notes = std::move(notes)},
                 workload->phases(graphs_of(state.folder.path, variant), shapes_of(feed), {}), feed,
                 call.rows, given, resources);
}

Profile profile(const std::string& model, const Data& data, const ProfileOptions& options,
                const Host& host) {
  if (std::error_code ignored; fs::is_directory(model, ignored) && !is_model_folder(model)) {
    return profile(load(model, {}, host), data, options, host);
  }
  sample_options(options, data);
  return profile_source(open_model(model, host), data, options, host);
}

Profile profile(std::shared_ptr<const Framework> model, const Data& data,
                const ProfileOptions& options, const Host& host) {
  return profile_source(open_model(std::move(model)), data, options, host);
}

}  // namespace burnish
