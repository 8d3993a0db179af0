#include "burnish/backends/onnxruntime/runtime.h"

#include <mutex>

#include "burnish/backends/onnxruntime/session.h"
#include "burnish/base/error.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

bool multiplies_integers(const std::string& op) {
  return op.starts_with("QLinear") || op.find("Integer") != std::string::npos || op == "QGemm" ||
         op == "QAttention" || op == "DynamicQuantizeMatMul" || op == "DynamicQuantizeLSTM";
}

class OnnxRuntime final : public Runtime {
 public:
  explicit OnnxRuntime(fs::path library) : library_(std::move(library)) {}

  std::string name() const override { return "onnxruntime"; }

  Availability availability() override {
    try {
      return {.available = true,
              .version = api()->version(),
              .library = api()->path().string(),
              .precisions = {"f32"},
              .needs_quantized_outputs = true};
    } catch (const RuntimeFailure& failure) {
      return {.reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return std::make_unique<ort::Session>(api(), model,
                                          *ort::session_options(*api(), model, settings));
  }

  // The graph that ONNX Runtime saves after its rewrites has a node for each kernel.
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& /*inputs*/) override {
    const ort::Api& api = *this->api();
    ScratchFolder scratch;
    const fs::path saved = scratch.new_path(".onnx");
    const auto options = ort::session_options(api, model, settings);
    api.check(api->SetOptimizedModelFilePath(options.get(), saved.c_str()));
    api.check(api->AddSessionConfigEntry(
        options.get(), "session.optimized_model_external_initializers_file_name", "weights"));
    const ort::Session session(this->api(), model, *options);

    std::vector<Kernel> kernels;
    for_each_graph(read_onnx(saved).graph, [&](const Graph& graph) {
      for (const Node& node : graph.nodes) {
        Kernel& kernel = kernels.emplace_back(Kernel{node.op, {node.name}});
        kernel.integer = multiplies_integers(node.op);
        for (const std::string& input : node.inputs) {
          if (graph.constants.contains(input)) kernel.names.push_back(input);
        }
      }
    });
    return kernels;
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    const ort::Api& api = *this->api();
    const auto options = ort::session_options(api, model, {});
    // The basic level folds constants, which carries sizes through Shape and Reshape.
    api.check(api->SetSessionGraphOptimizationLevel(options.get(), ORT_ENABLE_BASIC));
    return ort::Session(this->api(), model, *options).output_types();
  }

 private:
  std::shared_ptr<const ort::Api> api() {
    const std::scoped_lock lock(mutex_);
    if (!api_) api_ = std::make_shared<ort::Api>(library_);
    return api_;
  }

  fs::path library_;
  std::mutex mutex_;
  std::shared_ptr<const ort::Api> api_;
};

}  // namespace

std::shared_ptr<Runtime> make_onnxruntime(const fs::path& library) {
  return std::make_shared<OnnxRuntime>(library);
}

}  // namespace burnish
