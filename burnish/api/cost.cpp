#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/data.h"
#include "burnish/api/job_setup.h"
#include "burnish/api/optimize.h"
#include "burnish/api/package.h"
#include "burnish/api/workload.h"
#include "burnish/base/atomic.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/cost/arguments.h"
#include "burnish/cost/cost.h"
#include "burnish/cost/inputs.h"
#include "burnish/cost/tally.h"
#include "burnish/cost/what_if.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/formats/sniff.h"
#include "burnish/formats/xla/outline.h"
#include "burnish/formats/xla/stablehlo.h"
#include "burnish/measure/evaluator.h"
#include "burnish/report/cost.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

void check_options(const CostOptions& options, const Data& example, bool is_xla) {
  check_widths(options.what_if);
  if (options.batch && *options.batch < 1) {
    throw InputError(strf("the batch size is {}.\nGive 1 or more.", *options.batch));
  }
  if (is_given(example) && is_xla) {
    throw InputError("HLO and StableHLO take no example.\nLeave it out; --shape sets open sizes.");
  }
  if (is_given(example) && !options.shapes.empty()) {
    throw InputError("there is an example, and shapes too.\nLeave out one of them.");
  }
  if (!options.inputs.empty() && !is_xla) {
    throw InputError(
        "--input is for HLO and StableHLO, whose weights are arguments.\nLeave it out.");
  }
}

Cost finish(CostSubject subject, const CostOptions& options,
            const std::vector<std::string>& notes) {
  subject.cost.notes.insert(subject.cost.notes.begin(), notes.begin(), notes.end());
  assume_widths(subject.cost, options.what_if);
  std::string report = json_text(cost_json(subject));
  std::string summary = cost_text(subject);
  return {std::move(subject.cost), std::move(subject.lossless), std::move(report),
          std::move(summary)};
}

ModelCost count_onnx(Model model, const Shapes& shapes, const CostOptions& options,
                     const Host& host, const std::set<std::string>& weight_inputs = {}) {
  const bool old = model.opset() > 0 && model.opset() < kOldestOpset;
  if (old || !model.functions.empty()) {
    ScratchFolder scratch;
    try {
      model = convert_model(model, old ? 13 : model.opset(), host, scratch);
    } catch (const Unsupported& failure) {
      throw Unsupported(strf("the model has {}: {}", old ? "a very old opset" : "local functions",
                             failure.what()));
    }
  }
  model.ir_version = std::min(model.ir_version, kSafeIrVersion);
  try {
    return cost_of(model, shapes, *make_evaluator(make_worker(kReferenceRuntime, host.libraries)),
                   options.batch, weight_inputs);
  } catch (const RuntimeFailure& failure) {
    throw RuntimeFailure(
        strf("the model's shapes cannot be inferred: {}\nCheck the sizes of its "
             "inputs, and that `burnish doctor` finds ONNX Runtime.",
             excuse(failure)));
  }
}

bool has_fixed_inputs(const Graph& graph) {
  return std::ranges::all_of(graph.inputs, [](const auto& input) { return !!fixed_shape(input); });
}

// StableHLO does not say how a dynamic size follows from the inputs', but its translation does.
Cost cost_of_xla(std::string_view bytes, bool is_text, const std::string& name,
                 const CostOptions& options, const Host& host) {
  std::vector<std::string> notes;
  try {
    const Graph outline = is_text ? outline_of_stablehlo(bytes) : outline_of_hlo(bytes);
    const std::set<std::string> weights = weight_arguments(outline, options.inputs, notes);
    if (!is_text || has_fixed_inputs(outline)) {
      fixed_inputs(outline.inputs, options.shapes, options.batch);
      return finish({name, tally(outline, weights, options.batch)}, options, notes);
    }
    const StableHloInterface interface = stablehlo_interface(bytes);
    std::vector<StableHloArgument> arguments;
    std::set<std::string> weight_inputs;
    for (const ValueInfo& input : interface.inputs) {
      if (weights.contains(outline.inputs.at(arguments.size()).name))
        weight_inputs.insert(input.name);
      arguments.push_back({input});
    }
    notes.emplace_back(
        "Its sizes are dynamic, so this counts its ONNX translation, in which 16-bit floats are "
        "float32 and loops and called functions lose their marks.");
    Model model = import_stablehlo(bytes, arguments, names_of(interface.outputs));
    return finish(
        {name, count_onnx(std::move(model), options.shapes, options, host, weight_inputs)}, options,
        notes);
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", name, error.what()));
  }
}

Shapes first_shapes(const Dataset& data) {
  return data.shapes(data.calls({0}, data.batch(std::nullopt)).front());
}

Cost cost_of_source(Source source, Data example, const CostOptions& options, const Host& host) {
  // Those about the samples do not concern the count.
  const std::vector<std::string> notes = source.notes;
  Shapes shapes = options.shapes;
  if (source.framework || is_given(example) || (source.samples && shapes.empty())) {
    OptimizeOptions sampling;
    for (const auto& [name, shape] : shapes) {
      if (shape.size() > 1) sampling.shapes[name] = shape;
    }
    std::optional<FrameworkModel> bound;
    const Dataset data = dataset_for(source, example, sampling, bound, host);
    if (is_given(example)) shapes = first_shapes(data);
    if (bound) {
      Watch watch = watch_for(host);
      source.model = read_onnx(first_export(*bound, watch, *source.scratch));
    }
  }
  return finish({source.name, count_onnx(std::move(source.model), shapes, options, host)}, options,
                notes);
}

// Without an example or shapes, at those that the package was timed at.
Cost cost_of_package(const fs::path& folder, const Manifest& manifest, const Data& example,
                     const CostOptions& options, const Host& host) {
  const Report& report = manifest.machines.front().report;
  const Component& component = manifest.components.front();
  const auto workload = workload_of(manifest, report);
  Shapes shapes = options.shapes;
  std::vector<std::string> notes;
  if (is_given(example)) {
    Intake intake{component.inputs};
    for (const auto& [name, path] : component.side_files) intake.side_files[name] = folder / path;
    shapes = first_shapes(
        open_dataset(example, workload->intake(intake, false, notes), {}, host, notes));
  } else if (shapes.empty()) {
    shapes = report.typical_shapes;
  }
  const auto count = [&](const Variant& variant) {
    const auto phases = workload->phases(graphs_of(folder, variant), shapes, options.batch);
    return cost_of_phases(as_run_by(traits_of(variant.runtime), phases), [&](const Phase& phase) {
      return count_onnx(read_onnx(phase.graph), phase.shapes, options, host);
    });
  };
  const Variant& winner = component.variants.front();
  CostSubject subject{report.source, count(winner), winner.name};
  const Variant& last = component.variants.back();
  if (winner.files != last.files || winner.encoder != last.encoder) subject.lossless = count(last);
  if (winner.settings.precision != "f32") {
    notes.push_back(
        strf("The runtime computes its float32 layers in {}.", winner.settings.precision));
  }
  return finish(std::move(subject), options, notes);
}

}  // namespace

void Cost::save(const fs::path& folder) const {
  const std::string text = json_text(bit_cost_json(bit_cost(model))) + "\n";
  write_file_atomically(folder / "compute_memory_cost.json",
                        [&](const fs::path& path) { write_file(path, text); });
}

Cost cost(const std::string& model, const Data& example, const CostOptions& options,
          const Host& host) {
  const fs::path path(model);
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) {
    const MappedFile file(path);
    const bool is_text = is_mlir(model);
    const bool is_other = path.extension() == ".onnx" || path.extension() == ".py";
    if (is_text || (starts_like_hlo(file.bytes()) && !is_other)) {
      check_options(options, example, true);
      refuse_failed_download(sniff(file.bytes()), model);
      return cost_of_xla(file.bytes(), is_text, path.filename().string(), options, host);
    }
  }
  check_options(options, example, false);
  if (fs::is_directory(path, ignored) && !is_model_folder(path)) {
    return cost_of_package(path, read_manifest(path).manifest, example, options, host);
  }
  return cost_of_source(open_model(model, host), example, options, host);
}

Cost cost(const Package& package, const Data& example, const CostOptions& options,
          const Host& host) {
  check_options(options, example, false);
  require_variants(package.state(), "counted");
  const PackageFolder& folder = package.state().folder;
  return cost_of_package(folder.path, folder.manifest, example, options, host);
}

Cost cost(std::shared_ptr<const Framework> model, const Data& example, const CostOptions& options,
          const Host& host) {
  check_options(options, example, false);
  return cost_of_source(open_model(std::move(model)), example, options, host);
}

Cost cost_of_hlo(std::string_view proto, const std::string& name, const CostOptions& options) {
  check_options(options, {}, true);
  return cost_of_xla(proto, false, name, options, {});
}

}  // namespace burnish
