#include "burnish/backends/onnxruntime/runtime.h"

#include <mutex>

#include "burnish/backends/backends.h"
#include "burnish/backends/onnxruntime/kernels.h"
#include "burnish/backends/onnxruntime/session.h"
#include "burnish/backends/onnxruntime/streams.h"
#include "burnish/base/error.h"

namespace burnish {
namespace {

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(fs::path library, std::string name, std::string operators)
      : library_(std::move(library)), name_(std::move(name)), operators_(std::move(operators)) {}

  std::string name() const override { return name_; }
  const RuntimeTraits& traits() const override { return traits_of(name()); }

  Availability availability() override {
    try {
      return {.available = true,
              .version = api()->version(),
              .library = api()->path().string(),
              .precisions = {"f32"}};
    } catch (const RuntimeFailure& failure) {
      return {.reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return ort::open_session(api(), model, settings, operators_for(model));
  }

  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    return ort::kernels(api(), model, for_one_call(settings, inputs), inputs, timed_calls,
                        operators_for(model));
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    const ort::Api& api = *this->api();
    const auto options = ort::session_options(api, model, {}, operators_for(model));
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

  ort::Customize operators_for(const fs::path& model) {
    if (operators_.empty()) return {};
    return [api = api(),
            file = fs::absolute(model).replace_filename(operators_)](OrtSessionOptions* options) {
      api->check((*api)->RegisterCustomOpsLibrary_V2(options, file.c_str()));
    };
  }

  fs::path library_;
  std::string name_;
  std::string operators_;
  std::mutex mutex_;
  std::shared_ptr<const ort::Api> api_;
};

}  // namespace

std::shared_ptr<Runtime> make_onnxruntime(const fs::path& library) {
  return make_onnxruntime_with(library, kOnnxRuntime, "");
}

std::shared_ptr<Runtime> make_onnxruntime_with(const fs::path& library, std::string name,
                                               std::string operators) {
  return std::make_shared<OnnxRuntime>(library, std::move(name), std::move(operators));
}

}  // namespace burnish
