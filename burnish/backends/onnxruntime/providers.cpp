#include "burnish/backends/onnxruntime/providers.h"

#include <algorithm>

#include "burnish/base/atomic.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/cache.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish::ort {
namespace {

constexpr size_t kKeptEngines = 16;

// "ids:1x8,mask:1x8"
std::string profile_text(const Settings& settings, Shape ShapeRange::* end) {
  std::vector<std::string> inputs;
  for (const auto& [name, range] : settings.shape_ranges) {
    std::vector<std::string> sizes;
    for (const int64_t size : range.*end) sizes.push_back(std::to_string(size));
    inputs.push_back(profile_name(name) + ":" + join(sizes, "x"));
  }
  return join(inputs, ",");
}

void forget_old_engines(const fs::path& cache) {
  std::vector<std::pair<fs::file_time_type, fs::path>> folders;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cache, ignored)) {
    if (entry.path().filename().string().size() == kHashDigits)
      folders.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::ranges::sort(folders, std::greater());
  for (size_t i = kKeptEngines; i < folders.size(); ++i) fs::remove_all(folders[i].second, ignored);
}

void give_profile_names(Graph& graph) {
  for (ValueInfo& input : graph.inputs) {
    const std::string name = profile_name(input.name);
    if (name == input.name || graph.constants.contains(input.name)) continue;
    graph.nodes.insert(graph.nodes.begin(), Node{"Identity", {name}, {input.name}});
    input.name = name;
  }
}

}  // namespace

std::string profile_name(const std::string& input) {
  return input.find_first_of(":,") == std::string::npos ? input : "input_" + hash_bytes(input);
}

ProviderOptions cuda_options() {
  // Left alone, it multiplies float32 with a 10-bit fraction.
  return {{"use_tf32", "0"},
          {"cudnn_conv_algo_search", "EXHAUSTIVE"},
          {"cudnn_conv_use_max_workspace", "1"}};
}

ProviderOptions tensorrt_shape_options(const Settings& settings) {
  if (settings.shape_ranges.empty()) return {};
  return {{"trt_profile_min_shapes", profile_text(settings, &ShapeRange::least)},
          {"trt_profile_opt_shapes", profile_text(settings, &ShapeRange::usual)},
          {"trt_profile_max_shapes", profile_text(settings, &ShapeRange::most)}};
}

ProviderOptions tensorrt_options(const Model& model, const Settings& settings,
                                 const fs::path& engine_folder) {
  ProviderOptions options = {{"trt_engine_cache_enable", "1"},
                             {"trt_engine_cache_path", engine_folder.string()}};
  if (settings.precision == "f16") {
    options["trt_fp16_enable"] = options["trt_layer_norm_fp32_fallback"] = "1";
  }
  const auto quantizes = [](const Node& node) { return node.is("QuantizeLinear"); };
  if (std::ranges::any_of(model.graph.nodes, quantizes)) options["trt_int8_enable"] = "1";
  options.merge(tensorrt_shape_options(settings));
  return options;
}

fs::path tensorrt_model(const fs::path& cache, Model model, const Settings& settings,
                        const std::string& platform) {
  std::vector<std::string> key = {platform, hash_of(model)};
  for (const auto& [name, value] : tensorrt_options(model, settings, {}))
    key.push_back(name + "=" + value);
  const fs::path file = cache / hash_bytes(join(key, "\n")) / "model.onnx";
  std::error_code error;
  fs::create_directories(cache, error);
  if (error) {
    throw RuntimeFailure(strf("cannot make the engine cache {}: {}.\nSet XDG_CACHE_HOME.",
                              cache.string(), error.message()));
  }
  if (const TargetLock lock(file.parent_path()); !fs::exists(file, error)) {
    give_profile_names(model.graph);
    const auto write = [&](const fs::path& folder) {
      fs::create_directory(folder);
      write_onnx(model, folder / file.filename());
    };
    write_folder_atomically(lock, write, [] {});
  }
  fs::last_write_time(file.parent_path(), fs::file_time_type::clock::now(), error);
  forget_old_engines(cache);
  return file;
}

std::vector<TensorMap> extreme_calls(const Model& model, const Settings& settings) {
  std::vector<TensorMap> calls;
  for (const auto end : {&ShapeRange::least, &ShapeRange::most}) {
    TensorMap& call = calls.emplace_back();
    for (const ValueInfo& input : model.graph.inputs) {
      const auto range = settings.shape_ranges.find(input.name);
      const auto shape =
          range == settings.shape_ranges.end() ? fixed_shape(input) : range->second.*end;
      if (!shape || model.graph.constants.contains(input.name)) continue;
      const std::string zeros(byte_count(input.dtype, *shape), '\0');
      call[input.name] = Tensor::copy(input.dtype, *shape, zeros.data());
    }
  }
  return calls;
}

fs::path engine_cache() {
  if (const fs::path folder = default_cache_folder(); !folder.empty()) return folder / "tensorrt";
  throw RuntimeFailure("there is no folder for TensorRT's engines.\nSet XDG_CACHE_HOME.");
}

}  // namespace burnish::ort
