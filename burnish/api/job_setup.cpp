#include "burnish/api/job_setup.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "burnish/api/data.h"
#include "burnish/api/data_options.h"
#include "burnish/api/model_files.h"
#include "burnish/backends/backends.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/metric.h"
#include "burnish/search/goals.h"

namespace burnish {
namespace {

// The source gets at least this long for its first call, however short the time limit.
constexpr double kLeastPatience = 20;

// Runtimes refuse weights behind a link out of the model's folder, as the hub's cache has them.
void copy_linked_weights(Source& source, ScratchFolder& scratch) {
  const auto is_link = [](const fs::path& file) { return fs::is_symlink(file); };
  if (source.files.size() > 1 && std::ranges::any_of(source.files, is_link)) {
    source.files = write_onnx(source.model, scratch.new_path(".onnx"));
  }
}

// The onnx package writes versions that ONNX Runtime does not read yet, and used to write ones that
// it reads no more. Such a source is replaced by its conversion.
void convert_if_refused(Source& source, JobResources& resources, const Host& host) {
  Model& model = source.model;
  const int64_t opset = model.opset();
  const bool old = opset > 0 && opset < kOldestOpset;
  if (!old && opset <= kSafeOpset && model.ir_version <= kSafeIrVersion) return;
  const auto loads = [&](const fs::path& path) {
    try {
      return resources.reference->prepare(path, {.optimize = false}) != nullptr;
    } catch (const RuntimeFailure& failure) {
      excuse(failure);
      return false;
    }
  };
  if (loads(source.files.front())) return;

  const std::string was = strf("opset {} and IR version {}", opset, model.ir_version);
  try {
    if (old || opset > kSafeOpset) {
      model = convert_model(model, old ? 13 : kSafeOpset, host, resources.scratch);
    }
  } catch (const Unsupported& failure) {
    throw Unsupported(
        strf("{} has {}, which ONNX Runtime does not load: {}\nExport it at opset {}.", source.name,
             was, failure.what(), kSafeOpset));
  }
  model.ir_version = std::min(model.ir_version, kSafeIrVersion);
  source.files = write_onnx(model, resources.scratch.new_path(".onnx"));
  source.notes.push_back(
      strf("ONNX Runtime does not load {}, so \"original\" is the model at opset {} and "
           "IR version {}.",
           was, model.opset(), model.ir_version));
}

void check_goal(const OptimizeOptions& options) {
  const Goal& goal = goal_named(options.goal);
  if (!options.max_latency) return;
  if (!(*options.max_latency > 0 && std::isfinite(*options.max_latency))) {
    throw InputError(strf("the latency limit is {:g} s.\nGive more than 0.", *options.max_latency));
  }
  if (!goal.tunes_load) {
    throw InputError(
        strf("--max-latency limits the goal 'throughput', but the goal is '{}'.\nGive "
             "--goal throughput, or leave out the limit.",
             options.goal));
  }
}

// Null for a name that is neither built in nor the framework's.
const RuntimeTraits* known_traits(const std::string& name, const FrameworkModel* framework) {
  if (const Runtime* runner = framework ? framework->runner_named(name) : nullptr)
    return &runner->traits();
  return traits_of(name).library.empty() ? nullptr : &traits_of(name);
}

// A framework's runners are checked once it is there to describe them.
void check_device(const OptimizeOptions& options, const FrameworkModel* framework) {
  if (!options.device.empty() && options.device != "cpu" && options.device != "cuda")
    throw InputError(strf("there is no device '{}'.\nChoose cpu or cuda.", options.device));
  for (const std::string& name : options.runtimes) {
    const std::string& first = options.runtimes.front();
    const RuntimeTraits* own = known_traits(name, framework);
    if (!own) continue;
    if (const auto* other = known_traits(first, framework); other && own->on_gpu != other->on_gpu) {
      throw InputError(strf(
          "the runtimes '{}' and '{}' are of two devices.\nOptimize once for each.", first, name));
    }
    if (options.device.empty() || own->on_gpu == (options.device == "cuda")) continue;
    throw InputError(strf("the runtime '{}' is not of the device '{}'.\nLeave out one of them.",
                          name, options.device));
  }
}

// The options have been checked, so all the runtimes that they name are known and of one device.
bool asks_for_gpu(const OptimizeOptions& options, const FrameworkModel* framework) {
  if (options.runtimes.empty()) return options.device == "cuda";
  return known_traits(options.runtimes.front(), framework)->on_gpu;
}

void check_generation(const OptimizeOptions& options, const Source& source,
                      const FrameworkModel* framework) {
  const bool generates = source.generation.has_value();
  if (!generates && options.metric == "perplexity") {
    throw InputError(
        strf("perplexity is for a transformers model that generates text, and {} is run as one "
             "call.\nChoose error, top1 or cosine.",
             source.name));
  }
  if (!generates) return;
  if (!options.metric.empty() && options.metric != "perplexity") {
    throw InputError(strf("{} generates text, which '{}' does not judge.\nLeave out --metric.",
                          source.name, options.metric));
  }
  if (goal_named(options.goal).tunes_load)
    throw Unsupported("the goal 'throughput' is not for generating text.\nGive --batch instead.");
  if (asks_for_gpu(options, framework))
    throw Unsupported("text is generated on the processor only.\nGive --device cpu.");
  for (const std::string& runtime : options.runtimes) {
    if (known_traits(runtime, framework)->generates_text) continue;
    throw Unsupported(
        strf("the runtime '{}' does not generate text.\nLeave out --runtime, or name another.",
             runtime));
  }
}

void require_named_runtimes(const OptimizeOptions& options, const JobResources& resources,
                            const FrameworkModel* framework) {
  Runtimes all = resources.runtimes;
  all.insert(all.end(), resources.gpu_runtimes.begin(), resources.gpu_runtimes.end());
  for (size_t i = 0; framework && i < framework->runners.size(); ++i)
    all.push_back(framework->runners[i].runtime);
  for (const auto& runtime : all) {
    if (std::ranges::count(options.runtimes, runtime->name()) == 0) continue;
    if (const Availability state = runtime->availability(); !state.available) {
      throw Unsupported(state.reason);
    }
  }
}

// A task that was only found from the model's files gives way if the outputs are not of it.
std::string default_metric(const Source& source, const Dataset& data,
                           const std::string& of_named_task) {
  std::string metric = data.samples()->metric();
  if (metric.empty()) metric = of_named_task;
  if (!metric.empty() && (!of_named_task.empty() || suits(metric, source.model.graph.outputs)))
    return metric;
  if (data.labelled()) return "top1";
  return source.metric.empty() ? "error" : source.metric;
}

// Whether the search tries the GPU's runtimes in place of the processor's.
bool searches_gpu(const OptimizeOptions& options, const JobResources& resources,
                  const FrameworkModel* framework, Source& source) {
  if (!options.runtimes.empty()) return asks_for_gpu(options, framework);
  if (options.device == "cpu" || source.generation) return false;
  std::vector<std::string>& notes = source.notes;
  const Availability cuda = find_runtime(resources.gpu_runtimes, kCuda)->availability();
  if (options.device.empty()) {
    if (cuda.available) {
      notes.emplace_back(
          "A GPU is here, but ONNX Runtime's providers for it are tried only with --device cuda.");
    } else if (!cuda.version.empty()) {
      notes.push_back("The GPU's candidates are unavailable: " + first_line(cuda.reason));
    }
    return false;
  }
  if (!cuda.available && !runs_on_gpu(framework)) throw Unsupported(cuda.reason);
  return true;
}

}  // namespace

void check_options(const OptimizeOptions& options, const Data& data) {
  check_goal(options);
  check_device(options, nullptr);
  check_budget(options.max_drop);
  if (!options.metric.empty()) check_metric_name(options.metric);
  check_data_options(options.data_options);
  if (!(options.atol >= 0 && options.rtol >= 0 && std::isfinite(options.atol + options.rtol))) {
    throw InputError(strf("the tolerances are {:g} (atol) and {:g} (rtol).\nGive 0 or more.",
                          options.atol, options.rtol));
  }
  if (options.threads && (*options.threads < 1 || *options.threads > 4096)) {
    throw InputError(strf("the thread count is {}.\nGive 1 to 4096.", *options.threads));
  }
  if (options.batch && *options.batch < 1) {
    throw InputError(strf("the batch size is {}.\nGive 1 or more.", *options.batch));
  }
  if (!(options.time_limit > 0)) {
    throw InputError(strf("the time limit is {:g} s.\nGive more than 0.", options.time_limit));
  }
  if (is_given(data) && !options.shapes.empty()) {
    throw InputError(
        "--shape is for random inputs, but there are samples.\nLeave out one of them.");
  }
  if (!is_given(data) && !options.labels.empty()) {
    throw InputError("there are labels but no samples.\nGive the samples too.");
  }
}

Dataset dataset_for(Source& source, Data& data, OptimizeOptions& options,
                    std::optional<FrameworkModel>& bound, const Host& host) {
  source.side_files = with_data_options(source.side_files, options.data_options, *source.scratch);
  if (source.samples && !is_given(data) && options.shapes.empty()) {
    data = source.samples;
  }
  const bool random = !is_given(data);
  Intake intake{source.model.graph.inputs, source.side_files, options.data_options};
  intake.defaults = source.defaults;
  if (source.framework) {
    intake.inputs = source.framework->inputs;
    // A framework's model often takes other sizes than the one that it was trained at.
    for (ValueInfo& input : intake.inputs) {
      if (options.data_options.image_size.empty() || !input.shape || input.shape->size() != 4)
        continue;
      if (input.shape->at(1).is_fixed() && input.shape->at(1).size <= 3)
        input.shape->at(2) = input.shape->at(3) = {};
    }
    intake.optional_inputs = source.framework->optional_inputs;
    intake.settle = [&](std::shared_ptr<const Samples> samples) {
      const FrameworkModel& model = bound.emplace(source.framework->bind(samples));
      if (!model.generation) return model.inputs;
      const Generator& generator =
          source.generation.emplace(generator_for(*model.generation, model.outputs, model.call));
      return for_prompts({}, generator, random, source.notes).settle(std::move(samples));
    };
  } else if (source.generation) {
    intake = for_prompts(intake, *source.generation, random, source.notes);
  }
  if (random) return random_dataset(intake, options, source.notes);
  return open_dataset(data, intake, options.labels, host, source.notes);
}

bool runs_on_gpu(const FrameworkModel* framework) {
  return framework && std::ranges::any_of(framework->runners, [](const FrameworkRunner& runner) {
           return runner.runtime->traits().on_gpu && runner.runtime->availability().available;
         });
}

void make_loadable(Source& source, JobResources& resources, const Host& host) {
  if (source.framework) return;
  copy_linked_weights(source, resources.scratch);
  convert_if_refused(source, resources, host);
}

void check_runtimes(const std::vector<std::string>& names, const FrameworkModel* framework) {
  std::vector<std::string> known = all_runtime_names();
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

void with_job(Source& source, Data data, OptimizeOptions options, const Host& host,
              const std::function<void(const Job&)>& work) {
  if (source.is_translation) {
    throw Unsupported(
        strf("{} needs JAX as its reference, or nothing would check its translation to ONNX.\n"
             "Install the extra 'jax', and use the burnish command that pip installs.",
             source.name));
  }
  std::string task_metric;
  if (const std::string& task = options.data_options.task; !task.empty()) {
    require_service(!!host.task_metric, "task_metric", "--task", "name its metric instead");
    task_metric = host.task_metric(task);
  }
  const double start = steady_seconds();
  std::optional<FrameworkModel> bound;
  const bool batch_given = options.batch || !options.shapes.empty();
  const Dataset dataset = dataset_for(source, data, options, bound, host);
  if (options.max_drop > 0) refuse_guesses(dataset);
  // Random inputs set the batch size, which would pin it.
  if (!batch_given && goal_named(options.goal).tunes_load) options.batch.reset();
  const FrameworkModel* framework = bound ? &*bound : nullptr;
  check_runtimes(options.runtimes, framework);
  check_device(options, framework);
  if (framework) {
    source.model.graph.outputs = framework->outputs;
    source.notes.insert(source.notes.end(), framework->notes.begin(), framework->notes.end());
  }
  check_generation(options, source, framework);
  if (source.generation) options.metric = "perplexity";
  if (options.metric.empty()) options.metric = default_metric(source, dataset, task_metric);

  JobResources resources(host);
  resources.watch.start_earlier(steady_seconds() - start - resources.watch.elapsed());
  require_named_runtimes(options, resources, framework);
  resources.limits->call_seconds = std::max(kLeastPatience, options.time_limit / 10);
  resources.limits->prepare_seconds = std::max(6 * kLeastPatience, options.time_limit);
  const auto poll = std::exchange(resources.limits->poll, nullptr);
  make_loadable(source, resources, host);
  const bool on_gpu = searches_gpu(options, resources, framework, source);
  resources.limits->poll = poll;

  work({.name = source.name,
        .files = source.files,
        .model = source.model,
        .framework = framework,
        .data = dataset,
        .random_inputs = !is_given(data),
        .options = options,
        .temperature = source.temperature,
        .task_facts = task_facts_in(source.side_files),
        .reference = resources.reference,
        .runtimes = resources.runtimes,
        .limits = resources.limits,
        .convert =
            [&](const Model& from, int64_t opset) {
              return convert_model(from, opset, host, resources.scratch);
            },
        .watch = resources.watch,
        .scratch = resources.scratch,
        .gpu_runtimes = resources.gpu_runtimes,
        .on_gpu = on_gpu,
        .cache =
            std::make_shared<Cache>(options.cache.empty() ? default_cache_folder() : options.cache,
                                    options.cache_limit, !options.cache.empty()),
        .generator = source.generation,
        .encoder = source.encoder});
}

fs::path first_export(const FrameworkModel& model, Watch& watch, ScratchFolder& scratch) {
  std::vector<std::string> reasons;
  for (const Exporter& exporter : model.exporters) {
    const fs::path folder = scratch.new_path("");
    fs::create_directory(folder);
    try {
      fs::path file;
      watch.each("Exporting to ONNX", 1, [&](size_t) { file = exporter.write(folder).model; });
      return file;
    } catch (const Unsupported& failure) {
      reasons.push_back(first_line(failure.what()));
    }
  }
  throw Unsupported(strf("the model has no ONNX version: {}\nUse its framework's own tools.",
                         join(reasons, " ")));
}

}  // namespace burnish
