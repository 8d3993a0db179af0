#include "burnish/api/changed_words.h"
#include "burnish/api/check_variants.h"
#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/model_files.h"
#include "burnish/api/package.h"
#include "burnish/api/workload.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/search/search.h"
#include "burnish/search/trial/trials.h"

namespace burnish {
namespace {

std::vector<fs::path> files_of(const Package::State& state,
                               const std::vector<std::string>& stored) {
  std::vector<fs::path> files;
  files.reserve(stored.size());
  for (const std::string& file : stored) files.push_back(state.folder.path / file);
  return files;
}

}  // namespace

OptimizeOptions options_made_with(const Report& report, const MetricFunction& function) {
  OptimizeOptions options{report.max_drop, report.metric, function};
  if (options.metric == "custom" && !options.metric_function) {
    throw InputError(
        "the package was made with a metric function, which it does not store.\nCall "
        "Burnish from a program, with that function as the metric.");
  }
  options.atol = report.atol;
  options.rtol = report.rtol;
  options.batch = report.batch;
  options.time_limit = INFINITY;
  // Sizes do not change with the machine, so that goal leaves only times to check.
  if (!report.goal.tunes_load) return options;
  options.goal = report.goal.name;
  options.batch = batch_of(report, report.candidates.front());
  options.max_latency = report.max_latency;
  return options;
}

Verification verify(const Package& package, const Data& data, const VerifyOptions& given,
                    const Host& host) {
  check_budget(given.max_drop);
  if (given.min_speedup && !(*given.min_speedup > 0)) {
    throw InputError(
        strf("the least speed-up is {:g}.\nGive a ratio such as 1.5.", *given.min_speedup));
  }
  const Package::State& state = package.state();
  require_variants(state, "verified");
  check_later_variants(package.state());
  const Report& stored = state.report;
  OptimizeOptions options = options_made_with(stored, given.metric_function);
  if (given.max_drop) options.max_drop = given.max_drop;
  options.threads = std::min(stored.candidates.front().settings.threads, this_hardware().cores);
  std::vector<std::string> notes;
  ScratchFolder scratch;
  const auto workload = workload_of(state.folder.manifest, stored);
  const Intake intake =
      workload->intake(intake_of(package, given.data_options, scratch), false, notes);
  const Dataset dataset = open_dataset(data, intake, given.labels, host, notes);
  if (options.max_drop > 0) refuse_guesses(dataset);

  JobResources resources(host);
  const LoadedVariant& lossless = state.variants.back();
  if (!lossless.lossless) {
    notes.emplace_back(
        "The reference is the package's export, which rounds differently from the source. What the "
        "export itself loses is not counted.");
  }
  const Settings baseline{.threads = *options.threads,
                          .batch = stored.goal.tunes_load ? options.batch.value_or(1) : 0};
  std::vector<Candidate> candidates;
  std::vector<std::string> failures;
  for (const LoadedVariant& variant : state.variants) {
    const bool is_reference = &variant == &lossless && state.variants.size() > 1 &&
                              variant.runtime == resources.reference->name() &&
                              variant.settings == baseline;
    if (!variant.skipped.empty()) {
      failures.push_back(
          strf("{} on {} is not used: {}", variant.name, variant.runtime, variant.skipped));
    } else if (variant.mixes_samples && options.batch > 1) {
      failures.push_back(strf(
          "{} on {} is not used for batches of {}: a sample's answer would depend on the others",
          variant.name, variant.runtime, *options.batch));
    } else if (!is_reference) {
      candidates.push_back({variant.name, variant.runtime, variant.settings, variant.lossless,
                            files_of(state, variant.files)});
      candidates.back().encoder = files_of(state, variant.encoder);
      candidates.back().loses = variant.candidate.loses;
    }
  }

  Model model = read_onnx(lossless.model);
  model.graph.outputs = state.outputs;
  const Job job{.name = stored.source,
                .files = files_of(state, lossless.files),
                .model = std::move(model),
                .data = dataset,
                .options = options,
                .temperature = stored.temperature,
                .task_facts = task_facts_in(intake.side_files),
                .reference = resources.reference,
                .runtimes = resources.runtimes,
                .limits = resources.limits,
                .watch = resources.watch,
                .scratch = resources.scratch,
                .gpu_runtimes = resources.gpu_runtimes,
                .generator = workload->generator(),
                .encoder = files_of(state, lossless.encoder)};
  Recheck check;
  try {
    check = recheck(job, candidates, given.min_speedup);
    note_changed_words(job, intake.side_files, host, check.result);
  } catch (const Stopped&) {
    check.result = result_for(job);
    check.failures = {"it was interrupted"};
  }
  failures.insert(failures.end(), check.failures.begin(), check.failures.end());
  check.result.notes.insert(check.result.notes.begin(), notes.begin(), notes.end());
  const Report report = verification_report(check.result, failures);
  return {failures.empty(), json_text(report.json), report_text(report), report_markdown(report)};
}

}  // namespace burnish
