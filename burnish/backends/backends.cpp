#include "burnish/backends/backends.h"

#include <algorithm>
#include <array>

#include "burnish/backends/engine/standalone.h"
#include "burnish/backends/factories.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/engine/partition.h"
#include "burnish/runtime/decoder.h"

namespace burnish {
namespace {

struct Backend {
  std::string_view name;
  std::shared_ptr<Runtime> (*make)(const std::filesystem::path& library);
  RuntimeTraits traits;
  bool listed = true;  // whether users and packages may name it
};

// OpenVINO is fast on a text model only if it keeps the cache itself.
bool has_no_cache(const Model& model) {
  return std::ranges::none_of(
      model.graph.outputs, [](const ValueInfo& own) { return own.name == present_of("past.0"); });
}

// In the order of racing: when time is short, the later ones may not be tried.
constexpr auto kBackends = std::to_array<Backend>({
    {kEngine,
     make_engine,
     {.library = kOnnxRuntime,
      .stock = false,
      .suits = engine::suits_engine,
      .has_static_int8 = false,
      .has_dynamic_int8 = true,
      .has_int8_maps = true,
      .packs_low_bits = true,
      .usual_int8_lead = 2,
      .gains_from_packed_tokens = true,
      .gains_from_joined_products = false,
      .gains_from_fixed_shapes = false,
      .gains_from_int8_tables = true,
      .restarts_after_fork = true,
      .delegates = true,
      .operator_library = kEngineLibraryName}},
    {kOnnxRuntime,
     make_onnxruntime,
     {.library = kOnnxRuntime,
      .needs_quantized_outputs = true,
      .has_dynamic_int8 = true,
      .has_int8_lstm = true,
      .gains_from_fused_attention = true,
      .restarts_after_fork = true}},
    {kOpenVino,
     make_openvino,
     {.library = kOpenVino,
      .suits = has_no_cache,
      .narrows_types = true,
      .triton_backend = TritonBackend::openvino}},
    {kCuda,
     make_cuda,
     {.library = kOnnxRuntime, .on_gpu = true, .generates_text = false, .has_static_int8 = false}},
    {kTensorRt,
     make_tensorrt,
     {.library = kOnnxRuntime,
      .on_gpu = true,
      .generates_text = false,
      .needs_symmetric_int8 = true,
      .compiles_for_ranges = true}},
    {kStandaloneEngine, make_standalone_engine, {.library = kOnnxRuntime}, /*listed=*/false},
});

std::vector<std::string> backend_names(bool (*wanted)(const Backend&)) {
  std::vector<std::string> names;
  for (const Backend& backend : kBackends) {
    if (backend.listed && wanted(backend)) names.emplace_back(backend.name);
  }
  return names;
}

}  // namespace

std::vector<std::string> all_runtime_names() {
  return backend_names([](const Backend&) { return true; });
}

std::vector<std::string> runtime_names() {
  return backend_names([](const Backend& row) { return !row.traits.on_gpu; });
}

std::vector<std::string> gpu_runtime_names() {
  return backend_names([](const Backend& row) { return row.traits.on_gpu; });
}

std::vector<std::string> library_names() {
  return backend_names([](const Backend& row) { return row.traits.library == row.name; });
}

const RuntimeTraits& traits_of(std::string_view runtime) {
  static constexpr RuntimeTraits kUnknown;
  const auto* row = std::ranges::find(kBackends, runtime, &Backend::name);
  return row == kBackends.end() ? kUnknown : row->traits;
}

std::string stock_runtime_of(const std::string& runtime) {
  const RuntimeTraits& traits = traits_of(runtime);
  return traits.stock ? runtime : std::string(traits.library);
}

std::filesystem::path library_for(const std::string& runtime, const Libraries& libraries) {
  const auto found = libraries.find(std::string(traits_of(runtime).library));
  return found == libraries.end() ? "" : found->second;
}

std::shared_ptr<Runtime> make_runtime(const std::string& name, const Libraries& libraries) {
  for (const Backend& backend : kBackends) {
    if (backend.name == name) return backend.make(library_for(name, libraries));
  }
  throw InputError(
      strf("there is no runtime '{}'.\nChoose from {}.", name, quoted_list(all_runtime_names())));
}

std::shared_ptr<Runtime> make_worker(const std::string& name, const Libraries& libraries,
                                     std::shared_ptr<const WorkerLimits> limits) {
  return worker_runtime(name, traits_of(name), library_for(name, libraries), std::move(limits));
}

}  // namespace burnish
