#include "burnish/api/source.h"

#include <algorithm>

#include "burnish/api/job_resources.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/formats/sniff.h"
#include "burnish/formats/xla/stablehlo.h"
#include "burnish/ir/skeleton.h"

namespace burnish {
namespace {

fs::path import_mlir(const fs::path& path, ScratchFolder& scratch) {
  const std::string text = read_file(path);
  refuse_failed_download(sniff(text), path.string());
  fs::path target = scratch.new_path(".onnx");
  try {
    const StableHloInterface interface = stablehlo_interface(text);
    std::vector<StableHloArgument> arguments;
    for (const ValueInfo& input : interface.inputs) arguments.push_back({input});
    write_onnx(import_stablehlo(text, arguments, names_of(interface.outputs)), target);
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", path.string(), error.what()));
  }
  return target;
}

// PyTorch's files, Keras's and Navigator's are zip archives.
bool needs_import(const std::string& model) {
  std::error_code ignored;
  if (fs::is_regular_file(model, ignored) && sniff(File::open(model)) == FileKind::zip) return true;
  return is_mlir(model) || is_model_folder(model) || model.ends_with(".py") ||
         (model.find(".py:") != std::string::npos && !fs::exists(model, ignored));
}

FoundModel find_model(const std::string& model, const Host& host, ScratchFolder& scratch) {
  const bool on_hub = model.starts_with(kHubPrefix);
  if (!on_hub && !needs_import(model)) return {model, side_files_near(model)};
  if (!on_hub && is_mlir(model)) File::open(model);
  if (host.import_model) {
    const fs::path folder = scratch.new_path("");
    fs::create_directory(folder);
    if (auto found = host.import_model(model, folder)) return std::move(*found);
  }
  if (!on_hub && is_mlir(model)) return {import_mlir(model, scratch)};
  // Only a model on the hub can do without import_model.
  require_service(on_hub, "import_model", model + " is not an ONNX file, and opening it",
                  "export the model to ONNX");
  require_service(!!host.download, "download", "fetching " + model,
                  "download the ONNX file and give its path");
  return host.download(model.substr(kHubPrefix.size()));
}

// Also for "." and "tuned/".
std::string last_name_in(const fs::path& path) {
  if (path.empty()) return "";
  const fs::path whole = fs::absolute(path).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename().string();
}

void require_tensors(const Source& source) {
  const Graph& graph = source.model.graph;
  if (graph.outputs.empty()) {
    throw InputError(strf("{} has no outputs.\nExport the model again.", source.name));
  }
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      if (value.opaque_type.empty() && value.dtype != DType::string) continue;
      throw Unsupported(
          strf("{}: '{}' is a {}, and Burnish runs only tensors of numbers.\nExport "
               "the model without that step (for scikit-learn, with zipmap=False).",
               source.name, value.name,
               value.opaque_type.empty() ? "tensor of strings" : describe(value)));
    }
  }
}

}  // namespace

bool is_mlir(const fs::path& file) {
  return file.extension() == ".mlir" || file.extension() == ".MLIR";
}

bool is_saved_model(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_regular_file(folder / "saved_model.pb", ignored)) return true;
  for (const auto& version : fs::directory_iterator(folder, ignored)) {
    if (fs::is_regular_file(version.path() / "saved_model.pb", ignored)) return true;
  }
  return false;
}

bool is_model_folder(const fs::path& folder) {
  for (const char* name : {"config.json", "modules.json", "adapter_config.json"}) {
    if (std::error_code ignored; !folder.empty() && fs::is_regular_file(folder / name, ignored))
      return true;
  }
  return is_saved_model(folder);
}

Source open_model(const std::string& model, const Host& host) {
  Source source{.name = model.starts_with(kHubPrefix) ? model : last_name_in(model)};
  FoundModel found = find_model(model, host, *source.scratch);
  found.side_files = portable(std::move(found.side_files), *source.scratch);
  open_found(std::move(found), source);
  source.is_translation = is_mlir(model) && !source.framework;
  return source;
}

Source open_model(std::shared_ptr<const Framework> model) {
  return {.name = model->name, .framework = std::move(model)};
}

void prefer_generator(Source& source, const OptimizeOptions& options) {
  if (source.generator && (options.metric.empty() || options.metric == "perplexity"))
    source.framework = source.generator;
}

void open_found(FoundModel found, Source& source) {
  source.side_files = std::move(found.side_files);
  source.metric = found.metric;
  source.samples = found.samples;
  source.framework = found.framework;
  source.generator = found.generator;
  source.notes = std::move(found.notes);
  if (source.framework) return;
  source.model = read_onnx(found.model, &source.files);

  Graph& graph = source.model.graph;
  std::vector<std::string>& defaults = source.defaults;
  std::erase_if(graph.inputs, [&](const ValueInfo& input) {
    if (graph.constants.contains(input.name)) defaults.push_back(input.name);
    return graph.constants.contains(input.name);
  });
  // Before IR version 4, every constant had to be listed as an input.
  if (!defaults.empty() && source.model.ir_version >= 4) {
    source.notes.push_back(
        strf("Inputs with a default are treated as constants: {}.", quoted_list(defaults)));
  }
  require_tensors(source);
}

Model convert_model(const Model& model, int64_t opset, const Host& host, ScratchFolder& scratch) {
  if (!host.convert_onnx) {
    throw Unsupported(
        "converting it needs the service convert_onnx, which the burnish command "
        "from pip has.");
  }
  const Skeleton skeleton = skeleton_of(model);
  const fs::path from = scratch.new_path(".onnx");
  const fs::path to = scratch.new_path(".onnx");
  write_onnx(skeleton.model, from);
  host.convert_onnx(from, to, opset);
  Model converted = with_weights(read_onnx(to), skeleton.weights);
  // The converter renames dynamic axes as it infers shapes.
  converted.graph.inputs = model.graph.inputs;
  converted.graph.outputs = model.graph.outputs;
  return converted;
}

}  // namespace burnish
