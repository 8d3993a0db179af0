// prune() and quantize().

#include <nlohmann/json.hpp>

#include "burnish/api/data.h"
#include "burnish/api/job_setup.h"
#include "burnish/api/optimize.h"
#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/replace.h"
#include "burnish/report/report.h"
#include "burnish/runtime/guards.h"
#include "burnish/search/single_change.h"

namespace burnish {
namespace {

Change change_of(const PruneOptions& options) {
  if (!(options.ratio > 0 && options.ratio < 1)) {
    throw InputError(
        strf("the ratio is {:g}.\nGive a share between 0 and 1, such as 0.2.", options.ratio));
  }
  return {{options.unstructured ? "zeros" : "channels"}, options.ratio};
}

Change change_of(const QuantizeOptions& options) {
  if (options.ranges == "static" || options.ranges == "dynamic") return {{options.ranges}};
  if (options.ranges.empty()) {
    const RuntimeTraits& traits = traits_of(options.trial.runtime);
    if (!traits.has_dynamic_int8) return {{"static"}};
    if (traits.has_int8_maps) return {{"static", "dynamic"}};
    if (!traits.has_static_int8) return {{"dynamic"}};
    return {{"mixed", "dynamic", "static"}};
  }
  throw InputError(
      strf("there are no ranges '{}'.\nChoose 'static' or 'dynamic'.", options.ranges));
}

OptimizeOptions job_options(const TrialOptions& trial, const Data& data) {
  OptimizeOptions options{.max_drop = trial.max_drop,
                          .metric = trial.metric,
                          .labels = trial.labels,
                          .batch = trial.batch,
                          .threads = trial.threads,
                          .time_limit = INFINITY,
                          .seed = trial.seed,
                          .runtimes = {trial.runtime},
                          .data_options = trial.data_options};
  check_options(options, data);
  check_runtimes(options.runtimes, nullptr);
  if (traits_of(trial.runtime).on_gpu) {
    throw Unsupported(
        strf("one change is measured on the processor, not on {}.\nUse `burnish "
             "bench`, or `burnish optimize --device cuda`.",
             trial.runtime));
  }
  if (!is_given(data)) {
    throw InputError(
        "there are no samples, so the change could be neither fitted nor measured.\nGive real ones "
        "with --data.");
  }
  return options;
}

// The model is a name, or one in memory.
template <typename Options>
Changed change(const std::string& name, std::shared_ptr<const Framework> model, const Data& data,
               const Options& given, const Host& host) {
  const Change wanted = change_of(given);
  const OptimizeOptions options = job_options(given.trial, data);
  Source source = model ? open_model(std::move(model)) : open_model(name, host);
  Changed changed;
  with_job(source, data, options, host, [&](const Job& job) {
    refuse_guesses(job.data);
    Applied applied;
    try {
      applied = apply_change(job, wanted);
    } catch (const Stopped&) {
      throw RuntimeFailure("the job was interrupted.\nNothing was written.");
    }
    Result& result = applied.result;
    result.notes.insert(result.notes.begin(), source.notes.begin(), source.notes.end());
    const Candidate& winner = result.candidates[result.winner];
    if (const std::string limits = limits_text(winner.settings.shape_ranges, result.inputs);
        !limits.empty())
      result.notes.push_back(strf("It was checked with {}, and refuses other sizes.", limits));
    const Report report = change_report(result, applied.failures);
    changed = {applied.failures.empty(), json_text(report.json), report_text(report)};
    if (!changed.passed) return;
    // The mapping outlives the scratch folder.
    const auto made = std::make_shared<Model>(read_onnx(winner.files.front()));
    if (const auto alarm = add_size_alarm(*made, winner.settings.shape_ranges))
      fail_on_alarm(*made, *alarm);
    changed.model = made;
  });
  return changed;
}

}  // namespace

std::vector<fs::path> Changed::save(const fs::path& file) const {
  if (!model) {
    throw InputError(
        "the changed model failed its check, so it is not saved.\nAllow a larger drop, or change "
        "less.");
  }
  return replace_onnx(*model, file);
}

Changed prune(const std::string& model, const Data& data, const PruneOptions& options,
              const Host& host) {
  return change(model, nullptr, data, options, host);
}

Changed prune(std::shared_ptr<const Framework> model, const Data& data, const PruneOptions& options,
              const Host& host) {
  return change("", std::move(model), data, options, host);
}

Changed quantize(const std::string& model, const Data& data, const QuantizeOptions& options,
                 const Host& host) {
  return change(model, nullptr, data, options, host);
}

Changed quantize(std::shared_ptr<const Framework> model, const Data& data,
                 const QuantizeOptions& options, const Host& host) {
  return change("", std::move(model), data, options, host);
}

}  // namespace burnish
