#include "burnish/api/optimize.h"

#include <algorithm>
#include <utility>

#include "burnish/api/package.h"
#include "burnish/api/subject.h"
#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/search/search.h"

namespace burnish {
namespace {

// The source gets at least this long for its first call, however short the time limit.
constexpr double kLeastPatience = 20;

void check_runtimes(const std::vector<std::string>& names, const FrameworkModel* framework) {
  std::vector<std::string> known = runtime_names();
  if (framework) {
    for (const FrameworkRunner& runner : framework->runners)
      known.push_back(runner.runtime->name());
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError(strf("there is no runtime '{}' for this model.\nChoose from {}.", name,
                          quoted_list(known)));
  }
}

Package optimize_source(Source source, Data data, OptimizeOptions options, const Host& host,
                        ScratchFolder& scratch, std::vector<std::string> notes) {
  std::optional<FrameworkModel> bound;
  const bool batch_given = options.batch || !options.shapes.empty();
  const Dataset dataset = dataset_for(source, data, options, bound, host, scratch, notes);
  // Random inputs set the batch size, which would pin it.
  if (!batch_given && options.goal == "throughput") options.batch.reset();
  const FrameworkModel* framework = bound ? &*bound : nullptr;
  check_runtimes(options.runtimes, framework);
  if (framework) {
    source.model.graph.outputs = framework->outputs;
    notes.insert(notes.end(), framework->notes.begin(), framework->notes.end());
  }
  if (options.metric.empty()) options.metric = dataset.labelled() ? "top1" : source.metric;
  if (options.metric.empty()) options.metric = "error";

  Workshop workshop(host);
  for (const auto& runtime : workshop.runtimes) {
    if (std::ranges::count(options.runtimes, runtime->name()) == 0) continue;
    if (const Availability state = runtime->availability(); !state.available) {
      throw Unsupported(state.reason);
    }
  }
  workshop.limits->call_seconds = std::max(kLeastPatience, options.time_limit / 10);
  workshop.limits->prepare_seconds = std::max(6 * kLeastPatience, options.time_limit);
  const auto poll = std::exchange(workshop.limits->poll, nullptr);
  make_loadable(source, workshop, host, notes);
  workshop.limits->poll = poll;

  Result result = search(
      {.name = source.name,
       .files = source.files,
       .model = source.model,
       .framework = framework,
       .data = dataset,
       .random_inputs = std::holds_alternative<std::monostate>(data),
       .options = options,
       .runtimes = workshop.runtimes,
       .limits = workshop.limits,
       .convert = [&](const Model& from,
                      int64_t opset) { return convert_model(from, opset, host, workshop.scratch); },
       .watch = workshop.watch,
       .scratch = workshop.scratch});
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  if (result.max_latency && !meets_limit(result, result.candidates[result.winner])) {
    warn(host, strf("no version was shown to meet the latency limit of {:g} ms.",
                    1e3 * *result.max_latency));
  }
  return make_package(result, source.side_files, host, framework);
}

}  // namespace

Package optimize(const std::string& model, const Data& data, const OptimizeOptions& options,
                 const Host& host) {
  check_options(options, data);
  // Loading a framework's model takes long, and a mistyped path should not wait for that.
  if (const auto* path = std::get_if<fs::path>(&data)) {
    if (std::error_code ignored; !fs::is_directory(*path, ignored)) File::open(*path);
  }
  ScratchFolder scratch;
  std::vector<std::string> notes;
  Source source = open_model(model, host, scratch, notes);
  return optimize_source(std::move(source), data, options, host, scratch, std::move(notes));
}

Package optimize(std::shared_ptr<const Framework> model, const Data& data,
                 const OptimizeOptions& options, const Host& host) {
  check_options(options, data);
  ScratchFolder scratch;
  return optimize_source({.name = model->name, .framework = std::move(model)}, data, options, host,
                         scratch, {});
}

}  // namespace burnish
