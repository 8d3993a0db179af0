// A package as a folder for a stock runtime, with the engine's library if it is asked for.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/export.h"
#include "burnish/backends/engine/standalone.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

constexpr std::string_view kSettingsName = "settings.json";
constexpr std::string_view kExportKind = "burnish export";

// Only an earlier export, and only with the files that it lists, may be replaced.
void check_replaceable(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored) || fs::is_empty(folder, ignored)) return;
  const bool has_settings = fs::is_regular_file(folder / kSettingsName, ignored);
  const Json settings =
      Json::parse(has_settings ? read_file(folder / kSettingsName) : "", nullptr, false);
  const bool is_export = settings.is_object() && settings.value("kind", Json()) == kExportKind;
  const Json files = is_export ? settings.value("files", Json::array()) : Json::array();
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (std::find(files.begin(), files.end(), name) != files.end()) continue;
    throw InputError(
        strf("{} holds '{}', which is no part of an export.\nChoose a new or empty "
             "folder.",
             folder.string(), name));
  }
}

Json settings_json(const ExportJob& job, const Deployed& deployed,
                   const std::vector<std::string>& files) {
  const LoadedVariant& variant = job.state.variants[deployed.variant];
  const bool as_verified = deployed.runtime == variant.runtime;
  return {{"kind", kExportKind},          {"schema", kReportSchema},
          {"burnish", kVersion},          {"files", files},
          {"name", variant.name},         {"lossless", variant.lossless},
          {"runtime", deployed.runtime},  {"settings", deployed.settings},
          {"inputs", job.state.inputs},   {"outputs", job.state.outputs},
          {"hardware", variant.hardware}, {"evidence", as_verified ? variant.evidence : Json()}};
}

// `stem` is the file's path without an extension.
fs::path write_graph(ExportJob& job, const Deployed& deployed, const fs::path& graph,
                     fs::path stem) {
  if (graph.empty()) return {};
  const Model model = job.guarded_model(deployed, graph);
  if (job.options.to != "openvino") return job.write_model(deployed, model, stem += ".onnx");
  stem += ".xml";
  job.resources.watch.each("Converting to OpenVINO's IR", 1, [&](size_t) {
    const ScratchFolder scratch;
    job.host.write_openvino(job.write_model(deployed, model, scratch.path() / "model.onnx"), stem);
  });
  return stem;
}

// As transformers keeps them.
void write_generation_settings(const CallConvention& call, const fs::path& folder) {
  if (!call.json.contains("generation_config")) return;
  write_file(folder / "generation_config.json",
             json_text(call.json.at("generation_config")) + "\n");
}

}  // namespace

Exported export_folder(ExportJob& job, const fs::path& folder) {
  const bool to_ir = job.options.to == "openvino";
  const bool to_engine = job.options.to == "engine";
  const std::string runtime = to_ir ? kOpenVino : to_engine ? kEngine : kOnnxRuntime;
  if (to_ir && !job.host.write_openvino) {
    throw Unsupported(
        "writing IR needs the service write_openvino.\nUse the burnish command that pip installs.");
  }
  check_folder_target(folder);
  check_replaceable(resolve_target(folder));
  const Deployed deployed = job.choose(
      [&](const LoadedVariant& variant) {
        const bool fits =
            variant.runtime == runtime || traits_of(variant.runtime).library == runtime;
        return fits ? "" : "it needs " + variant.runtime;
      },
      runtime, to_engine ? "" : "it needs Burnish's engine, which --to engine includes");

  if (to_engine) {
    job.notes.push_back(
        strf("ONNX Runtime loads it after options.register_custom_ops_library(\"{}\").",
             (folder / kEngineLibraryName).string()));
  }
  if (to_ir && deployed.settings.precision == "f32") {
    job.notes.emplace_back(
        "Compile it with INFERENCE_PRECISION_HINT=f32. It refuses calls in a narrower type, which "
        "OpenVINO picks where it can.");
  }

  std::vector<std::string> names;
  const auto write = [&](const fs::path& fresh) {
    fs::create_directory(fresh);
    write_file(fresh / kSettingsName, "");
    const Graphs own = job.graphs(deployed);
    job.check(deployed, {write_graph(job, deployed, own.model, fresh / "model"),
                         write_graph(job, deployed, own.encoder, fresh / "encoder")});
    write_generation_settings(job.state.call, fresh);
    job.write_side_files(fresh);
    for (const auto& entry : fs::directory_iterator(fresh))
      names.push_back(entry.path().filename().string());
    std::ranges::sort(names);
    write_file(fresh / kSettingsName, json_text(settings_json(job, deployed, names)) + "\n");
  };
  write_folder_atomically(folder, write, [&] { check_replaceable(resolve_target(folder)); });
  std::vector<fs::path> files;
  for (const std::string& name : names) files.push_back(folder / name);
  return job.finish(deployed, files, Json::object());
}

}  // namespace burnish
