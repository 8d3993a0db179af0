#pragma once

#include <string>
#include <vector>

#include "burnish/ir/graph.h"
#include "burnish/runtime/runtime.h"

// A model's config.pbtxt, for Triton's ONNX Runtime and OpenVINO back ends.

namespace burnish {

struct TritonModel {
  RuntimeTraits runtime;
  Settings settings;
  std::vector<ValueInfo> inputs;  // with their first axis
  std::vector<ValueInfo> outputs;
  std::map<std::string, Shape> shapes;  // of a usual call, for the warm-up
  // A library of operators, if it needs one. The back end hands this path to dlopen as it is.
  std::filesystem::path operators;

  int max_batch = 0;  // zero if Triton is not to treat the first axis as a batch
  bool dynamic_batching = false;
  bool warmup = false;
  bool response_cache = false;

  bool on_openvino() const { return runtime.triton_backend == TritonBackend::openvino; }
};

inline constexpr std::string_view kTritonConfigName = "config.pbtxt";

// Throws Unsupported for a type or a scalar that Triton has no form for.
std::string triton_config(const TritonModel& model);

// Whether a config that Burnish wrote, and someone may have edited, fits this model's files too.
bool fits_config(const TritonModel& model, std::string_view config);

// The max_batch_size of a config, or zero.
int max_batch_of(const std::string& config);

// Why Triton would not serve the model through TensorRT as it was verified; empty if it would.
std::string tensorrt_fault(const Model& model, const Settings& settings);

}  // namespace burnish
