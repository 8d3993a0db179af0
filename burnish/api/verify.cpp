#include <nlohmann/json.hpp>

#include "burnish/api/check_variants.h"
#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/report/report.h"
#include "burnish/search/arena.h"
#include "burnish/search/search.h"

namespace burnish {
namespace {

std::optional<double> number_or_nothing(const Json& json) {
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

std::vector<fs::path> files_of(const Package::State& state, const LoadedVariant& variant) {
  std::vector<fs::path> files;
  files.reserve(variant.files.size());
  for (const std::string& file : variant.files) files.push_back(state.folder.path / file);
  return files;
}

// The first packages tell it only by the variant's name.
Loses loses_of(const LoadedVariant& variant) {
  const bool by_name = variant.name.find(", pruned ") != std::string::npos ||
                       variant.name.find(", merged ") != std::string::npos;
  return Json::parse(variant.evidence).value("changes_structure", by_name) ? Loses::structure
                                                                           : Loses::precision;
}

}  // namespace

OptimizeOptions options_made_with(const Json& report, const MetricFunction& function) {
  const Json& gate = report.at("gate");
  OptimizeOptions options{number_or_nothing(gate.at("max_drop")), gate.at("metric"), function};
  if (options.metric == "custom" && !options.metric_function) {
    throw InputError(
        "the package was made with a metric function, which it does not store.\nCall "
        "Burnish from a program, with that function as the metric.");
  }
  options.atol = gate.at("atol");
  options.rtol = gate.at("rtol");
  options.batch = report.at("samples").at("batch");
  options.time_limit = INFINITY;
  // Sizes do not change with the machine, so that goal leaves only times to check.
  if (report.value("goal", "") != "throughput") return options;
  options.goal = "throughput";
  options.batch = report.at("candidates").at(0).at("settings").at("batch");
  if (const Json& limit = report.at("latency_limit"); !limit.is_null()) {
    options.max_latency = limit.at("milliseconds").get<double>() / 1e3;
  }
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
  require_one_call(state, "verified");
  check_later_variants(package.state());
  const Json stored = Json::parse(state.report);
  OptimizeOptions options = options_made_with(stored, given.metric_function);
  if (given.max_drop) options.max_drop = given.max_drop;
  const int baseline_threads = stored.at("candidates").at(0).at("settings").at("threads");
  options.threads = std::min(baseline_threads, this_hardware().cores);
  std::vector<std::string> notes;
  ScratchFolder scratch;
  const Dataset dataset = open_dataset(data, intake_of(package, given.data_options, scratch),
                                       given.labels, host, notes);
  if (options.max_drop > 0) refuse_guesses(dataset);

  JobResources resources(host);
  const LoadedVariant& lossless = state.variants.back();
  if (!lossless.lossless) {
    notes.emplace_back(
        "The reference is the package's export, which rounds differently from the source. What the "
        "export itself loses is not counted.");
  }
  const Settings baseline{.threads = *options.threads,
                          .batch = options.goal == "throughput" ? options.batch.value_or(1) : 0};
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
                            files_of(state, variant)});
      candidates.back().loses = loses_of(variant);
    }
  }

  const Job job{.name = stored.at("source"),
                .files = files_of(state, lossless),
                .model = read_onnx(lossless.model),
                .data = dataset,
                .options = options,
                .temperature = number_or_nothing(stored.at("gate").at("temperature")),
                .reference = resources.reference,
                .runtimes = resources.runtimes,
                .limits = resources.limits,
                .watch = resources.watch,
                .scratch = resources.scratch,
                .gpu_runtimes = resources.gpu_runtimes};
  Recheck check;
  try {
    check = recheck(job, candidates, given.min_speedup);
  } catch (const Stopped&) {
    check.result = result_for(job);
    check.failures = {"it was interrupted"};
  }
  failures.insert(failures.end(), check.failures.begin(), check.failures.end());
  check.result.notes.insert(check.result.notes.begin(), notes.begin(), notes.end());
  const Json report = verification_json(check.result, failures);
  return {failures.empty(), json_text(report), report_text(report), report_markdown(report)};
}

}  // namespace burnish
