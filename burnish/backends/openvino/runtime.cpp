#include "burnish/backends/factories.h"

#include <algorithm>

#include "burnish/backends/backends.h"
#include "burnish/backends/openvino/session.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

std::string version_of(const openvino::Api& api) {
  auto version = api.get<ov_version_t>(api.get_openvino_version);
  const std::string build = version.buildNumber;
  api.version_free(&version);
  return build.substr(0, build.find('-'));
}

std::vector<std::string> precisions_of(const openvino::Api& api) {
  const std::string capabilities = api.take(
      api.get<char*>(api.core_get_property, api.core(), "CPU", "OPTIMIZATION_CAPABILITIES"));
  std::vector<std::string> precisions = {"f32"};
  if (capabilities.find("BF16") != std::string::npos) precisions.emplace_back("bf16");
  if (capabilities.find("FP16") != std::string::npos) precisions.emplace_back("f16");
  return precisions;
}

class OpenVino final : public Runtime {
 public:
  explicit OpenVino(fs::path library) : api_(std::move(library)) {}

  std::string name() const override { return kOpenVino; }
  const RuntimeTraits& traits() const override { return traits_of(name()); }

  Availability availability() override {
    try {
      return {.available = true,
              .version = version_of(*api_.get()),
              .library = api_.get()->path().string(),
              .precisions = precisions_of(*api_.get())};
    } catch (const RuntimeFailure& failure) {
      return {.reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    // It emulates bf16 on a processor that has only AVX-512, and reports that as bf16.
    if (std::ranges::count(precisions_of(*api_.get()), settings.precision) == 0)
      throw RuntimeFailure(strf("openvino has no {} on this processor.", settings.precision));
    return std::make_unique<openvino::Session>(api_.get(), model, settings);
  }

  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    return openvino::Session(api_.get(), model, for_one_call(settings, inputs), true)
        .kernels(inputs, timed_calls);
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return openvino::output_shapes(*api_.get(), model);
  }

 private:
  LazyApi<openvino::Api> api_;
};

}  // namespace

std::shared_ptr<Runtime> make_openvino(const fs::path& library) {
  return std::make_shared<OpenVino>(library);
}

}  // namespace burnish
