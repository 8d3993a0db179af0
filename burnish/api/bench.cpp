#include "burnish/bench/bench.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/data.h"
#include "burnish/api/job_setup.h"
#include "burnish/api/optimize.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/report/bench.h"

namespace burnish {
namespace {

void require_positive(int value, const char* flag) {
  if (value < 1) throw InputError(strf("{} is {}.\nGive 1 or more.", flag, value));
}

OptimizeOptions checked(BenchOptions& options, const Data& data) {
  for (std::string& type : options.types) {
    std::ranges::replace(type, '-', '_');
    if (std::ranges::count(bench_types(), type) > 0) continue;
    throw InputError(
        strf("there is no type '{}'.\nChoose from {}.", type, quoted_list(bench_types())));
  }
  for (const int batch : options.batch_sizes) require_positive(batch, "--batch-size");
  require_positive(options.n_runs, "--n-runs");
  require_positive(options.dataset_size, "--dataset-size");
  require_positive(options.calibration_size, "--calibration-size");
  require_positive(options.max_length, "--max-length");
  if (!(options.pruning_ratio > 0 && options.pruning_ratio < 1)) {
    throw InputError(strf("the pruning ratio is {:g}.\nGive a share between 0 and 1, such as 0.2.",
                          options.pruning_ratio));
  }
  if (is_given(data) && !options.data_dir.empty())
    throw InputError("both --data and --data-dir name the samples.\nLeave out one of them.");
  if (options.data_dir.empty() && !options.subset_name.empty())
    throw InputError("--subset-name is a part of --data-dir, which is not given.\nGive that too.");
  if (std::error_code ignored;
      !options.data_dir.empty() && !fs::is_directory(options.data_dir, ignored)) {
    throw InputError(strf("--data-dir {} is not a folder.\nGive a file of samples as --data.",
                          options.data_dir.string()));
  }
  OptimizeOptions job{.metric = options.metric,
                      .labels = options.labels,
                      .threads = options.threads,
                      .time_limit = INFINITY,
                      .seed = options.seed,
                      .shapes = options.shapes,
                      .data_options = options.data_options,
                      .device = options.device};
  check_options(job, options.data_dir.empty() ? data : Data(options.data_dir));
  // Each row has a device of its own.
  job.device = "cpu";
  return job;
}

// `dataset` is the folder that a short name's samples are in, if `data_dir` has such a one.
fs::path subset_in(const BenchOptions& options, const std::string& dataset) {
  std::error_code ignored;
  fs::path folder = options.data_dir;
  if (!dataset.empty() && fs::is_directory(folder / dataset, ignored)) folder /= dataset;
  const std::string& given = options.subset_name;
  for (const std::string& name :
       given.empty() ? std::vector<std::string>{"val", "test"} : std::vector<std::string>{given}) {
    for (const char* ending : {"", ".csv", ".tsv", ".jsonl", ".txt", ".npz"}) {
      if (fs::exists(folder / (name + ending), ignored)) return folder / (name + ending);
    }
  }
  if (given.empty()) return folder;
  throw InputError(strf("{} has no folder or file for the subset '{}'.\nCorrect --subset-name.",
                        folder.string(), given));
}

// A short name is one with no file of that name, and no sign of a path.
bool is_short_name(const std::string& model) {
  std::error_code ignored;
  return model.find_first_of("./:") == std::string::npos && !fs::is_regular_file(model, ignored) &&
         !is_model_folder(model);
}

// Unless it is asked for, only a framework's own runners use the GPU.
void settle_types(BenchOptions& options, Job& job) {
  if (!options.types.empty()) return;
  options.types = bench_types();
  if (options.device == "cuda") return;
  job.gpu_runtimes.clear();
  std::erase(options.types, "tensorrt");
  if (options.device == "cpu" || !runs_on_gpu(job.framework)) std::erase(options.types, "cuda");
}

bool fixes_a_length(const Source& source) {
  const auto& inputs = source.framework ? source.framework->inputs : source.model.graph.inputs;
  return std::ranges::any_of(inputs, [](const ValueInfo& input) {
    return input.shape && !input.shape->empty() && input.shape->back().is_fixed();
  });
}

Bench bench_source(Source source, Data data, const std::string& dataset, BenchOptions options,
                   OptimizeOptions job_options, const Host& host) {
  if (!options.data_dir.empty()) data = subset_in(options, dataset);
  prefer_generator(source, job_options);
  if (!job_options.data_options.max_length && !fixes_a_length(source))
    job_options.data_options.max_length = options.max_length;
  if (options.use_jit) check_file_target(torchscript_file(options, source.name));

  Bench bench;
  with_job(source, std::move(data), job_options, host, [&](Job job) {
    std::erase_if(job.runtimes, [](const auto& runtime) { return !runtime->traits().stock; });
    settle_types(options, job);
    BenchResult result;
    try {
      result = run_bench(job, options, source.trained);
    } catch (const Stopped&) {
      throw RuntimeFailure(
          "the bench was interrupted.\nRun it again, with a smaller --dataset-size.");
    }
    if (job.random_inputs)
      source.notes.emplace_back(
          "The inputs are random, so agreement says little. Give --data-dir or --data.");
    result.job.notes.insert(result.job.notes.begin(), source.notes.begin(), source.notes.end());
    const Summary summary = bench_summary(result);
    bench = {json_text(bench_json(result)), summary_text(summary), summary_markdown(summary),
             bench_html(summary)};
  });
  return bench;
}

void refuse_weights_options(const BenchOptions& options) {
  if (!options.random_weights && options.pretrained_model_name.empty()) return;
  throw InputError(
      "--random-weights and --pretrained-model-name are for a model with a short name, such as "
      "resnet.\nLeave them out.");
}

}  // namespace

void Bench::check_target(const fs::path& file) {
  const fs::path ending = file.extension();
  if (ending != ".json" && ending != ".md" && ending != ".html" && ending != ".txt") {
    throw InputError(
        strf("{} has no known ending.\nName a .json, .md, .html or .txt file.", file.string()));
  }
  check_file_target(file);
}

void Bench::save(const fs::path& file) const {
  check_target(file);
  const fs::path ending = file.extension();
  const std::string text = ending == ".json"  ? report + "\n"
                           : ending == ".md"  ? markdown
                           : ending == ".txt" ? summary
                                              : html;
  write_file_atomically(file, [&](const fs::path& temporary) { write_file(temporary, text); });
}

Bench bench(const std::string& model, const Data& given, const BenchOptions& asked,
            const Host& host) {
  BenchOptions options = asked;
  const OptimizeOptions job_options = checked(options, given);
  if (std::error_code ignored;
      fs::equivalent(model, options.model_dir / options.model_filename, ignored) &&
      !options.model_filename.empty()) {
    throw InputError(strf("--model-filename would overwrite {}.\nName another file.", model));
  }
  if (!is_short_name(model)) {
    refuse_weights_options(options);
    return bench_source(open_model(model, host), given, "", options, job_options, host);
  }
  require_service(!!host.open_named, "open_named",
                  strf("there is no file '{}', and a short name", model));
  Source source{.name = model};
  const fs::path folder = source.scratch->new_path("");
  fs::create_directory(folder);
  NamedModel named =
      host.open_named(model, options.pretrained_model_name, options.random_weights, folder);
  open_found(std::move(named.found), source);
  source.trained = named.trained;
  if (!named.trained) source.notes.emplace_back("The weights are random, so no accuracy is shown.");
  return bench_source(std::move(source), given, named.dataset, options, job_options, host);
}

Bench bench(std::shared_ptr<const Framework> model, const Data& given, const BenchOptions& asked,
            const Host& host) {
  BenchOptions options = asked;
  const OptimizeOptions job_options = checked(options, given);
  refuse_weights_options(options);
  return bench_source(open_model(std::move(model)), given, "", options, job_options, host);
}

}  // namespace burnish
