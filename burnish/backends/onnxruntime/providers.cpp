#include "burnish/backends/onnxruntime/providers.h"

#include <algorithm>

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
    if (name.find(',') != std::string::npos) {
      throw RuntimeFailure(strf("TensorRT's profiles cannot name '{}', which has a comma.", name));
    }
    std::vector<std::string> sizes;
    for (const int64_t size : range.*end) sizes.push_back(std::to_string(size));
    inputs.push_back(name + ":" + join(sizes, "x"));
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

}  // namespace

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

ProviderOptions tensorrt_options(const fs::path& model, const Settings& settings,
                                 const fs::path& engine_folder) {
  ProviderOptions options = {{"trt_engine_cache_enable", "1"},
                             {"trt_engine_cache_path", engine_folder.string()}};
  if (settings.precision == "f16") {
    options["trt_fp16_enable"] = options["trt_layer_norm_fp32_fallback"] = "1";
  }
  const auto quantizes = [](const Node& node) { return node.is("QuantizeLinear"); };
  if (std::ranges::any_of(read_onnx(model).graph.nodes, quantizes))
    options["trt_int8_enable"] = "1";
  options.merge(tensorrt_shape_options(settings));
  return options;
}

fs::path engine_folder(const fs::path& cache, const fs::path& model, const Settings& settings,
                       const std::string& platform) {
  std::vector<fs::path> files;
  read_onnx(model, &files);
  std::vector<std::string> key = {platform};
  for (const fs::path& file : files) key.push_back(hash_file(file));
  for (const auto& [name, value] : tensorrt_options(model, settings, {}))
    key.push_back(name + "=" + value);
  fs::path folder = cache / hash_bytes(join(key, "\n"));
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw RuntimeFailure(strf("cannot make the engine cache {}: {}.\nSet XDG_CACHE_HOME.",
                              cache.string(), error.message()));
  }
  fs::last_write_time(folder, fs::file_time_type::clock::now(), error);
  forget_old_engines(cache);
  return folder;
}

fs::path engine_cache() {
  if (const fs::path folder = default_cache_folder(); !folder.empty()) return folder / "tensorrt";
  throw RuntimeFailure("there is no folder for TensorRT's engines.\nSet XDG_CACHE_HOME.");
}

}  // namespace burnish::ort
