#include "burnish/backends/onnxruntime/session.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish::ort {
namespace {

bool multiplies_integers(const std::string& op) {
  return op.starts_with("QLinear") || op.find("Integer") != std::string::npos || op == "QGemm" ||
         op == "QAttention" || op == "DynamicQuantizeMatMul" || op == "DynamicQuantizeLSTM";
}

// The graph that ONNX Runtime saves after its rewrites has a node for each kernel.
Model rewritten(const std::shared_ptr<const Api>& shared, const fs::path& model,
                const Settings& settings, const Customize& customize, ScratchFolder& scratch) {
  const Api& api = *shared;
  const fs::path saved = scratch.new_path(".onnx");
  const auto options = session_options(api, model, settings, customize);
  api.check(api->SetOptimizedModelFilePath(options.get(), saved.c_str()));
  api.check(api->AddSessionConfigEntry(
      options.get(), "session.optimized_model_external_initializers_file_name", "weights"));
  const Session session(shared, model, *options);
  return read_onnx(saved);
}

void append_kernels(const Graph& graph, std::vector<Kernel>& kernels) {
  for (const Node& node : graph.nodes) {
    Kernel& kernel = kernels.emplace_back(Kernel{node.op, {node.name}});
    kernel.integer = multiplies_integers(node.op);
    for (const std::string& input : node.inputs) {
      if (graph.constants.contains(input)) kernel.names.push_back(input);
    }
    kernel.names.insert(kernel.names.end(), node.outputs.begin(), node.outputs.end());
  }
}

// The median seconds of each node of the top graph. The profile knows nodes only by name.
std::vector<double> time_nodes(const std::shared_ptr<const Api>& shared, Model model,
                               Settings settings, const TensorMap& inputs, size_t calls,
                               const Customize& customize, ScratchFolder& scratch) {
  const Api& api = *shared;
  std::map<std::string, size_t> places;
  for (Node& node : model.graph.nodes) {
    node.name = strf("step.{}", places.size());
    places.emplace(node.name + "_kernel_time", places.size());
  }
  const fs::path path = write_onnx(model, scratch.new_path(".onnx")).front();
  settings.optimize = false;
  const auto options = session_options(api, path, settings, customize);
  api.check(api->EnableProfiling(options.get(), scratch.new_path("").c_str()));
  Session session(shared, path, *options);
  for (size_t i = 0; i <= calls; ++i) session.run(inputs);

  std::vector<std::vector<double>> laps(places.size());
  for (const auto& event : nlohmann::json::parse(read_file(session.end_profiling()))) {
    const auto found = places.find(event.value("name", ""));
    if (found != places.end()) laps[found->second].push_back(1e-6 * event.value("dur", 0.0));
  }
  std::vector<double> medians;
  for (std::vector<double>& own : laps) {
    std::ranges::sort(own);
    medians.push_back(own.empty() ? 0 : own[(own.size() - 1) / 2]);
  }
  return medians;
}

}  // namespace

std::vector<Kernel> kernels(const std::shared_ptr<const Api>& api, const fs::path& model,
                            const Settings& settings, const TensorMap& inputs, size_t timed_calls,
                            const Customize& customize) {
  ScratchFolder scratch;
  const Model steps = rewritten(api, model, settings, customize, scratch);
  std::vector<Kernel> kernels;
  if (timed_calls == 0) {
    for_each_graph(steps.graph, [&](const Graph& graph) { append_kernels(graph, kernels); });
    return kernels;
  }
  append_kernels(steps.graph, kernels);
  const auto seconds = time_nodes(api, steps, settings, inputs, timed_calls, customize, scratch);
  for (size_t i = 0; i < kernels.size(); ++i) kernels[i].seconds = seconds[i];
  return kernels;
}

}  // namespace burnish::ort
