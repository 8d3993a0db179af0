#include "burnish/backends/factories.h"

#include "burnish/backends/backends.h"
#include "burnish/backends/onnxruntime/session.h"
#include "burnish/base/error.h"

namespace burnish {
namespace {

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(fs::path library, std::string name, std::string operators)
      : api_(std::move(library)), name_(std::move(name)), operators_(std::move(operators)) {}

  std::string name() const override { return name_; }
  const RuntimeTraits& traits() const override { return traits_of(name()); }

  Availability availability() override {
    try {
      return {.available = true,
              .version = api_.get()->version(),
              .library = api_.get()->path().string(),
              .precisions = {"f32"}};
    } catch (const RuntimeFailure& failure) {
      return {.reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return ort::open_session(api_.get(), model, settings, operators_for(model));
  }

  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    return ort::kernels(api_.get(), model, for_one_call(settings, inputs), inputs, timed_calls,
                        operators_for(model));
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    const ort::Api& api = *api_.get();
    const auto options = ort::session_options(api, model, {}, operators_for(model));
    // The basic level folds constants, which carries sizes through Shape and Reshape.
    api.check(api->SetSessionGraphOptimizationLevel(options.get(), ORT_ENABLE_BASIC));
    return ort::Session(api_.get(), model, *options).output_types();
  }

 private:
  ort::Customize operators_for(const fs::path& model) {
    if (operators_.empty()) return {};
    return [api = api_.get(),
            file = fs::absolute(model).replace_filename(operators_)](OrtSessionOptions* options) {
      api->check((*api)->RegisterCustomOpsLibrary_V2(options, file.c_str()));
    };
  }

  LazyApi<ort::Api> api_;
  std::string name_;
  std::string operators_;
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
