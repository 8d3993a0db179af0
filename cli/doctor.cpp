#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/base/hardware.h"
#include "burnish/report/report.h"
#include "burnish/report/table.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

struct Service {
  std::string name;
  std::string purpose;
  bool present = false;
};

struct Diagnosis {
  Hardware hardware;
  uint64_t memory = 0;
  std::vector<std::pair<std::string, Availability>> runtimes;
  std::vector<Service> services;
  std::vector<std::string> notices;
  bool ready = false;  // the reference runtime works
};

Availability probe(const std::string& runtime, const Host& host) {
  try {
    return make_worker(runtime, host.libraries)->availability();
  } catch (const RuntimeFailure& failure) {
    return {.reason = failure.what()};
  }
}

// The distributions that wrote the folder site-packages/onnxruntime/capi, which holds `library`.
std::vector<std::string> onnxruntime_distributions(const fs::path& library) {
  constexpr std::array kBuilds = {"onnxruntime",          "onnxruntime_gpu",
                                  "onnxruntime_openvino", "onnxruntime_rocm",
                                  "onnxruntime_migraphx", "onnxruntime_training"};
  std::vector<std::string> found;
  std::error_code ignored;
  const fs::path site_packages = library.parent_path().parent_path().parent_path();
  for (const auto& entry : fs::directory_iterator(site_packages, ignored)) {
    const std::string folder = entry.path().filename();
    std::string name = folder.substr(0, folder.find('-'));
    if (folder.ends_with(".dist-info") && std::ranges::count(kBuilds, name) > 0) {
      std::ranges::replace(name, '_', '-');
      found.push_back(name);
    }
  }
  std::ranges::sort(found);
  return found;
}

Diagnosis diagnose(const Host& host) {
  Diagnosis diagnosis{this_hardware(), available_memory()};
  for (const std::string& name : all_runtime_names()) {
    const Availability availability = probe(name, host);
    diagnosis.runtimes.emplace_back(name, availability);
    if (name != kReferenceRuntime) continue;

    diagnosis.ready = availability.available;
    const fs::path given = library_for(name, host.libraries);
    const auto mixed =
        onnxruntime_distributions(given.empty() ? fs::path(availability.library) : given);
    if (mixed.size() > 1) {
      diagnosis.notices.push_back(
          strf("{} are installed together, and overwrite each other's files.\nRun `pip uninstall "
               "{}`, then install just one.",
               join(mixed, " and "), join(mixed, " ")));
    }
  }
  diagnosis.services = {
      {"download", "models named hf:owner/name", static_cast<bool>(host.download)},
      {"import_model", "the frameworks' models, and .nav files",
       static_cast<bool>(host.import_model)},
      {"read_samples", "images, text and tables as samples", static_cast<bool>(host.read_samples)},
      {"open_tokenizer", "`burnish run --prompt`", static_cast<bool>(host.open_tokenizer)},
      {"read_recordings", "`burnish run` on recordings", static_cast<bool>(host.read_recordings)},
      {"convert_onnx", "old opsets and local functions", static_cast<bool>(host.convert_onnx)},
      {"open_named", "the short names of `burnish bench`", static_cast<bool>(host.open_named)},
      {"write_openvino", "exports to OpenVINO's IR", static_cast<bool>(host.write_openvino)},
      {"optimize_on_ray", "--ray", static_cast<bool>(host.optimize_on_ray)},
  };
  if (!std::ranges::all_of(diagnosis.services, &Service::present)) {
    diagnosis.notices.emplace_back(
        "This program lacks host services.\nThe `burnish` command of the Python package has all "
        "of them.");
  }
  return diagnosis;
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  Json runtimes = Json::object();
  for (const auto& [name, state] : diagnosis.runtimes) {
    runtimes[name] = {{"available", state.available},
                      {"version", state.version},
                      {"library", state.library},
                      {"precisions", state.precisions},
                      {"reason", state.reason}};
  }
  Json services = Json::object();
  for (const Service& service : diagnosis.services) services[service.name] = service.present;
  return {{"version", kVersion},
          {"ready", diagnosis.ready},
          {"hardware", diagnosis.hardware},
          {"free_memory_bytes", diagnosis.memory},
          {"runtimes", runtimes},
          {"services", services},
          {"notices", diagnosis.notices}};
}

// A row for each line of the text, with the label on the first.
void add_lines(std::vector<std::vector<std::string>>& rows, const std::string& label,
               const std::string& text) {
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find('\n', at), text.size());
    rows.push_back({at == 0 ? label : "", text.substr(at, end - at)});
    at = end + 1;
  }
}

std::string diagnosis_text(const Diagnosis& diagnosis) {
  const Hardware& hardware = diagnosis.hardware;
  std::vector<std::vector<std::string>> rows = {
      {"version", std::string(kVersion)},
      {"processor", strf("{} ({}), {}", hardware.processor, hardware.architecture,
                         counted(hardware.cores, "usable core"))},
      {"features", join(hardware.features, " ")},
      {"memory", strf("{:.1f} GB free", static_cast<double>(diagnosis.memory) / 1e9)},
      {},
  };
  for (const auto& [name, state] : diagnosis.runtimes) {
    add_lines(rows, name,
              state.available
                  ? strf("{}, with {}\n{}", state.version, join(state.precisions), state.library)
                  : "unavailable: " + state.reason);
  }
  rows.emplace_back();
  for (const Service& service : diagnosis.services) {
    rows.push_back({service.name, strf("{}: {}", service.present ? "yes" : "no", service.purpose)});
  }
  if (!diagnosis.notices.empty()) rows.emplace_back();
  for (const std::string& notice : diagnosis.notices) add_lines(rows, "notice", notice);
  return aligned(rows);
}

}  // namespace

int doctor_command(const Arguments& /*args*/, const Context& context) {
  const Diagnosis diagnosis = diagnose(context.host);
  print_result(context.json ? json_text(diagnosis_json(diagnosis)) : diagnosis_text(diagnosis));
  return diagnosis.ready ? kDone : kCheckFailed;
}

}  // namespace burnish::cli
