#include "burnish/api/export.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "burnish/api/check_variants.h"
#include "burnish/api/data.h"
#include "burnish/backends/engine/standalone.h"
#include "burnish/backends/openvino/narrowing.h"
#include "burnish/backends/openvino/precision.h"
#include "burnish/base/atomic.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/compare.h"
#include "burnish/report/printable.h"
#include "burnish/runtime/guards.h"

namespace burnish {
namespace {

constexpr size_t kCheckedCalls = 16;
constexpr size_t kOtherBatch = 3;

// A runtime refuses a file of a later version than its own, whatever the file holds.
int64_t least_ir_version(const Model& model) {
  constexpr std::array<int64_t, 3> kFirstOpsets = {19, 21, 23};  // of versions 9, 10 and 11
  const int64_t opset = model.opset();
  if (!model.functions.empty() || opset > kFirstOpsets.back()) return model.ir_version;
  const int64_t needed =
      8 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
  return std::min(model.ir_version, needed);
}

void check_export_options(const ExportOptions& options) {
  constexpr std::array kForms = {"engine", "onnx", "openvino", "triton"};
  if (std::ranges::count(kForms, options.to) == 0) {
    throw InputError(
        strf("there is no export to '{}'.\nChoose engine, onnx, openvino or triton.", options.to));
  }
  const bool for_triton = !options.name.empty() || options.version || !options.backend.empty() ||
                          options.max_batch || options.warmup || options.response_cache ||
                          options.replace;
  if (for_triton && options.to != "triton") {
    throw InputError(strf(
        "a name, version, back end, batch, warm-up, cache or --replace is for Triton, not {}.\n"
        "Leave it out.",
        options.to));
  }
}

}  // namespace

bool hides_failures(const Deployed& deployed, const ExportOptions& options) {
  return options.to == "openvino" && deployed.settings.threads == 1;
}

ExportJob::ExportJob(const Package& package, const Data& data, const ExportOptions& options,
                     const Host& host)
    : state(package.state()),
      options(options),
      host(host),
      workload(workload_of(state.folder.manifest, state.report)),
      resources(host) {
  const bool random = !is_given(data);
  const Intake intake =
      workload->intake(intake_of(package, options.data_options, resources.scratch), random, notes);
  OptimizeOptions timed{.shapes = timed_shapes(state.report, intake)};
  std::vector<std::string> unheeded;
  data_ =
      workload->compared_samples(random ? random_dataset(intake, timed, unheeded)
                                        : open_dataset(data, intake, {}, host, notes),
                                 graphs_of(state.folder.path, state.variants.back()), resources);
  std::vector<size_t> first(std::min(data_->size(), kCheckedCalls));
  std::iota(first.begin(), first.end(), 0);
  const int batch = state.report.batch;
  const Calls calls = data_->calls(
      first, data_->batch(data_->takes_any_batch() ? std::optional(batch) : std::nullopt));
  for (const Call& call : calls) calls_.push_back(data_->feed(call));
  if (const auto other = call_of(batch == 1 ? kOtherBatch : 1)) calls_.push_back(*other);
}

std::optional<TensorMap> ExportJob::call_of(size_t rows) const {
  const bool was_checked = state.report.batches_checked.size() > 1;
  if (!data_->takes_any_batch() || !was_checked) return std::nullopt;
  std::vector<size_t> first(std::min(data_->size(), rows));
  std::iota(first.begin(), first.end(), 0);
  return data_->feed(data_->calls(first, rows).front());
}

Runtime& ExportJob::runtime(const std::string& name) {
  const auto own =
      find_runtime(traits_of(name).on_gpu ? resources.gpu_runtimes : resources.runtimes, name);
  if (!own) throw InternalError(strf("there is no runtime '{}'.", name));
  if (const Availability here = own->availability(); !here.available)
    throw Unsupported("the export could not be checked: " + here.reason);
  return *own;
}

std::unique_ptr<Session> ExportJob::open(const Deployed& deployed) {
  return workload->open(runtime(deployed.runtime), graphs(deployed), deployed.settings);
}

Graphs ExportJob::graphs(const Deployed& deployed) const {
  return graphs_of(state.folder.path, state.variants[deployed.variant]);
}

Model ExportJob::guarded_model(const Deployed& deployed, const fs::path& graph) const {
  Model model = read_onnx(graph);
  if (deployed.on_engine()) model = with_engine_operator(model, *resources.reference);
  model.ir_version = least_ir_version(model);
  std::vector<std::optional<Alarm>> alarms;
  if (traits_of(deployed.runtime).narrows_types) {
    try {
      alarms.push_back(openvino::add_narrowing_alarm(model));
    } catch (const RuntimeFailure& failure) {
      throw Unsupported(strf("{}\nExport for ONNX Runtime instead.", failure.what()));
    }
    if (deployed.settings.precision == "f32") alarms.push_back(openvino::add_float32_alarm(model));
  }
  if (!traits_of(deployed.runtime).compiles_for_ranges)
    alarms.push_back(add_size_alarm(model, deployed.settings.shape_ranges));
  for (const std::optional<Alarm>& alarm : alarms) {
    if (alarm) (hides_failures(deployed, options) ? spoil_on_alarm : fail_on_alarm)(model, *alarm);
  }
  return model;
}

void ExportJob::write_side_files(const fs::path& folder) const {
  for (const auto& [name, path] : state.side_files) {
    const bool is_plain = fs::path(name).filename() == name && !name.starts_with('.');
    if (is_plain && !fs::exists(folder / name)) copy_and_hash(path, folder / name);
  }
}

fs::path ExportJob::write_model(const Deployed& deployed, const Model& model,
                                const fs::path& file) const {
  OnnxWriteOptions layout;
  // ONNX Runtime maps external data, so the engine can let go of it once it has packed the weights.
  if (deployed.on_engine() || state.variants[deployed.variant].files.size() > 1)
    layout.inline_limit = 0;
  const fs::path library = file.parent_path() / kEngineLibraryName;
  if (deployed.on_engine() && !fs::exists(library)) copy_and_hash(engine_library(), library);
  return write_onnx(model, file, layout).front();
}

std::string ExportJob::mismatch(const Deployed& deployed, const Graphs& files) {
  const LoadedVariant& variant = state.variants[deployed.variant];
  const Tolerance tolerance =
      deployed.on_engine() ? Tolerance() : Tolerance{state.report.atol, state.report.rtol};
  const auto standalone = make_worker(kStandaloneEngine, host.libraries, resources.limits);
  Runtime& loader = deployed.on_engine() ? *standalone : runtime(deployed.runtime);
  const auto packaged = open({deployed.variant, variant.runtime, variant.settings});
  const auto load = [&](const fs::path& file) { return loader.prepare(file, deployed.settings); };
  std::unique_ptr<Session> exported;
  std::string fault;
  largest_difference_ = 0;
  resources.watch.each("Comparing it with the package", calls_.size(), [&](size_t i) {
    if (!fault.empty() || !takes(variant, calls_[i])) return;
    TensorMap expected;
    try {
      expected = packaged->run(calls_[i]);
    } catch (const RuntimeFailure& failure) {
      throw InputError(
          strf("the package fails on the inputs that the export is checked with: "
               "{}\nGive real samples with --data.",
               excuse(failure)));
    }
    packaged->pause();
    Difference difference;
    try {
      if (!exported) exported = workload->open_exported(files, graphs(deployed), load);
      difference = compare(exported->run(calls_[i]), expected, tolerance);
      exported->pause();
    } catch (const RuntimeFailure& failure) {
      difference.fault = excuse(failure);
    }
    largest_difference_ = std::max(largest_difference_, difference.largest);
    fault = difference.fault;
  });
  return fault;
}

void ExportJob::check(const Deployed& deployed, const Graphs& files) {
  const std::string fault = mismatch(deployed, files);
  if (fault.empty()) return;
  const std::string next_step =
      deployed.on_engine()
          ? "Give --to onnx, or for Triton --backend onnxruntime"
          : strf("Optimize the model with --runtime {}, and export that package", deployed.runtime);
  throw Unsupported(strf("{} does not answer as the package does, so nothing was written: {}\n{}.",
                         variant_title(state.variants[deployed.variant], deployed.runtime), fault,
                         next_step));
}

Exported ExportJob::finish(const Deployed& deployed, std::vector<fs::path> files,
                           const Json& details) const {
  const LoadedVariant& variant = state.variants[deployed.variant];
  Json report = {{"schema", kReportSchema},
                 {"burnish", kVersion},
                 {"to", options.to},
                 {"files", files},
                 {"name", variant.name},
                 {"lossless", variant.lossless},
                 {"runtime", deployed.runtime},
                 {"settings", deployed.settings},
                 {"relative_time", relative_time_},
                 {"calls", calls_.size()},
                 {"largest_difference", largest_difference_},
                 {"notes", notes}};
  report.update(details);
  std::string summary;
  for (const fs::path& file : files) summary += printable(file.string()) + "\n";
  summary += '\n';
  for (const std::string& note : notes) summary += strf("Note: {}\n", printable(note));
  summary += strf(
      "Exported {}, in {} with {}. It was loaded and run beside the package on {}: the "
      "largest difference is {:.2g}.\n",
      variant_title(variant, deployed.runtime), deployed.settings.precision,
      counted(static_cast<uint64_t>(deployed.settings.threads), "thread"),
      counted(calls_.size(), "call"), largest_difference_);
  return {std::move(files), json_text(report), summary};
}

Exported export_package(const Package& package, const fs::path& output,
                        const ExportOptions& options, const Data& data, const Host& host) {
  check_export_options(options);
  require_variants(package.state(), "exported");
  if (options.to == "triton" && package.state().generates) {
    throw Unsupported(
        "a package that generates text needs a loop around its graphs, which Triton's back ends "
        "for ONNX Runtime and OpenVINO lack.\nLoad the package in Triton's Python back end, or "
        "give --to onnx for the graphs.");
  }
  const fs::path target = resolve_target(output);
  const fs::path& own = package.state().folder.path;
  if (std::mismatch(own.begin(), own.end(), target.begin(), target.end()).first == own.end())
    throw InputError(strf("{} is inside the package.\nExport to another folder.", output.string()));
  check_later_variants(package.state());
  try {
    ExportJob job(package, data, options, host);
    return options.to == "triton" ? export_triton(job, output) : export_folder(job, output);
  } catch (const Stopped&) {
    throw RuntimeFailure("the export was interrupted.\nNothing was written.");
  }
}

}  // namespace burnish
