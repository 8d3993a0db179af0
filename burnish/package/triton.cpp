#include "burnish/package/triton.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <ranges>
#include <sstream>

#include "burnish/backends/onnxruntime/providers.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"

namespace burnish {
namespace {

constexpr auto kTypes = std::to_array<std::pair<DType, std::string_view>>({
    {DType::boolean, "BOOL"},
    {DType::u8, "UINT8"},
    {DType::u16, "UINT16"},
    {DType::u32, "UINT32"},
    {DType::u64, "UINT64"},
    {DType::i8, "INT8"},
    {DType::i16, "INT16"},
    {DType::i32, "INT32"},
    {DType::i64, "INT64"},
    {DType::f16, "FP16"},
    {DType::f32, "FP32"},
    {DType::f64, "FP64"},
    {DType::bf16, "BF16"},
});

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = byte >= ' ' && byte < 0x7f && letter != '"' && letter != '\\';
    result += plain ? std::string(1, letter) : strf("\\{:03o}", byte);
  }
  return result + '"';
}

std::string type_of(const ValueInfo& info) {
  const auto* found = std::ranges::find(kTypes, info.dtype, [](auto& type) { return type.first; });
  if (found == kTypes.end() || !info.shape || info.shape->empty()) {
    throw Unsupported(
        strf("'{}' is {}, and Triton needs numbers with at least one axis.\nGive the "
             "model's value an axis of size 1, or export --to onnx.",
             info.name, describe(info)));
  }
  return strf("TYPE_{}", found->second);
}

// Triton leaves out the batch axis, and needs at least one other.
std::string dims_of(const Shape& shape, bool batched) {
  std::vector<std::string> sizes;
  for (size_t i = batched ? 1 : 0; i < shape.size(); ++i) sizes.push_back(std::to_string(shape[i]));
  return strf("[{}]", sizes.empty() ? "1" : join(sizes));
}

std::string value_text(const char* role, const ValueInfo& info, bool batched) {
  const std::string type = type_of(info);
  Shape shape;
  for (const Dim& dim : *info.shape) shape.push_back(dim.is_fixed() ? dim.size : -1);
  return strf("{} {{\n  name: {}\n  data_type: {}\n  dims: {}\n{}}}\n", role, literal(info.name),
              type, dims_of(shape, batched),
              batched && shape.size() == 1 ? "  reshape { shape: [] }\n" : "");
}

std::string parameter(std::string_view key, const std::string& value) {
  return strf("parameters {{ key: {} value {{ string_value: {} }} }}\n", literal(key),
              literal(value));
}

std::string accelerator(std::string_view name, const ort::ProviderOptions& options) {
  std::string text = strf("    gpu_execution_accelerator {{\n      name: {}\n", literal(name));
  for (const auto& [key, value] : options)
    text += strf("      parameters {{ key: {} value: {} }}\n", literal(key), literal(value));
  return text + "    }\n";
}

std::string gpu_text(const TritonModel& model) {
  std::string text;
  if (model.runtime.compiles_for_ranges) {
    ort::ProviderOptions options = ort::tensorrt_shape_options(model.settings);
    const bool half = model.settings.precision == "f16";
    options["precision_mode"] = half ? "FP16" : "FP32";
    if (half) options["trt_layer_norm_fp32_fallback"] = "1";
    text = accelerator("tensorrt", options);
  }
  return strf("optimization {{\n  execution_accelerators {{\n{}{}  }}\n}}\n", text,
              accelerator("cuda", ort::cuda_options()));
}

// What must be the same for every version of the model.
std::string interface_text(const TritonModel& model) {
  const bool batched = model.max_batch > 0;
  std::string text = strf("backend: {}\ndefault_model_filename: \"model.onnx\"\n",
                          model.on_openvino() ? "\"openvino\"" : "\"onnxruntime\"");
  for (const ValueInfo& input : model.inputs) text += value_text("input", input, batched);
  for (const ValueInfo& output : model.outputs) text += value_text("output", output, batched);
  if (model.on_openvino() && model.settings.precision == "bf16")
    text += parameter("HINT_BF16", "YES");
  if (model.runtime.on_gpu) return text + gpu_text(model);
  return model.settings.optimize ? text : text + "optimization { graph { level: 2 } }\n";
}

std::string heading(const TritonModel& model) {
  return strf("# Written by Burnish, for the interface {}.\n",
              hash_bytes(strf("{} {}", model.max_batch > 0, interface_text(model))));
}

std::string threads_text(const TritonModel& model) {
  const Settings& settings = model.settings;
  const std::string text = strf("instance_group {{ count: {} kind: {} }}\n", settings.streams,
                                model.runtime.on_gpu ? "KIND_GPU" : "KIND_CPU");
  if (!model.on_openvino()) {
    return text +
           parameter("intra_op_thread_count", std::to_string(settings.threads / settings.streams)) +
           parameter("inter_op_thread_count", "1");
  }
  return text + parameter("INFERENCE_NUM_THREADS", std::to_string(settings.threads)) +
         parameter("NUM_STREAMS", std::to_string(settings.streams)) +
         parameter("PERFORMANCE_HINT", settings.streams > 1 ? "THROUGHPUT" : "LATENCY");
}

std::string warmup_text(const TritonModel& model) {
  std::string text = "model_warmup {\n  name: \"zeros\"\n  batch_size: 1\n";
  for (const ValueInfo& input : model.inputs) {
    text += strf(
        "  inputs {{\n    key: {}\n    value {{ data_type: {} dims: {} zero_data: true }}\n  }}\n",
        literal(input.name), type_of(input),
        dims_of(model.shapes.at(input.name), model.max_batch > 0));
  }
  return text + "}\n";
}

}  // namespace

std::string tensorrt_fault(const Model& model, const Settings& settings) {
  if (settings.precision == "f32") return "Triton cannot keep TensorRT from using TF32";
  if (ort::tensorrt_options(model, settings, {}).contains("trt_int8_enable"))
    return "Triton cannot give TensorRT both int8 and fp16";
  for (const ValueInfo& input : model.graph.inputs) {
    if (!settings.shape_ranges.contains(input.name)) continue;
    if (ort::profile_name(input.name) != input.name)
      return strf("TensorRT's profiles cannot name the input '{}'", input.name);
    if (!input.shape || !std::ranges::all_of(*input.shape | std::views::drop(1), &Dim::is_fixed))
      return strf("its engine would refuse sizes of '{}' beyond those of the samples", input.name);
  }
  return "";
}

std::string triton_config(const TritonModel& model) {
  std::string text =
      strf("{}{}max_batch_size: {}\n{}version_policy {{ all {{}} }}\n", heading(model),
           interface_text(model), model.max_batch, threads_text(model));
  if (!model.operators.empty())
    text +=
        strf("model_operations {{ op_library_filename: {} }}\n", literal(model.operators.string()));
  if (model.dynamic_batching) text += "dynamic_batching {}\n";
  if (model.response_cache) text += "response_cache { enable: true }\n";
  return model.warmup ? text + warmup_text(model) : text;
}

bool fits_config(const TritonModel& model, std::string_view config) {
  const std::string line = heading(model);
  return config.find(line.substr(0, line.size() - 1)) != std::string_view::npos;
}

int max_batch_of(const std::string& config) {
  constexpr std::string_view kKey = "max_batch_size";
  std::istringstream lines(config);
  for (std::string line; std::getline(lines, line);) {
    const size_t key = line.find(kKey);
    const size_t colon = line.find(':', key);
    if (colon == std::string::npos || line.find_first_of("#\"") < key) continue;
    return static_cast<int>(
        std::clamp<long>(std::strtol(&line[colon + 1], nullptr, 0), 0, INT_MAX));
  }
  return 0;
}

}  // namespace burnish
