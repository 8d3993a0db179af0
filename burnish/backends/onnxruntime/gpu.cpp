#include "burnish/backends/factories.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"
#include "burnish/backends/onnxruntime/cuda.h"
#include "burnish/backends/onnxruntime/providers.h"
#include "burnish/backends/onnxruntime/session.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

using ort::Api;

// A call copies its inputs to the GPU and its outputs back, and is timed with that.
class GpuSession final : public ort::Session {
 public:
  GpuSession(const std::shared_ptr<const Api>& shared, const fs::path& model,
             const OrtSessionOptions& options, ort::CudaDevice device, uint64_t used_before,
             bool has_profile_names)
      : ort::Session(shared, model, options),
        device_(std::move(device)),
        used_before_(used_before),
        has_profile_names_(has_profile_names) {}

  TensorMap run(const TensorMap& inputs) override {
    if (!has_profile_names_) return ort::Session::run(inputs);
    TensorMap renamed;
    for (const auto& [name, tensor] : inputs) renamed[ort::profile_name(name)] = tensor;
    return ort::Session::run(renamed);
  }

  // The arena never shrinks, so what is held now is the peak.
  uint64_t device_memory() override {
    return std::max(device_.used_bytes(), used_before_) - used_before_;
  }

 private:
  ort::CudaDevice device_;
  uint64_t used_before_;
  bool has_profile_names_;
};

template <typename Options, typename Update, typename Append>
void append_provider(const Api& api, OrtSessionOptions& session, Owned<Options> options,
                     Update update, Append append, const ort::ProviderOptions& given) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  api.check(update(options.get(), keys.data(), values.data(), keys.size()));
  api.check(append(&session, options.get()));
}

void append_cuda(const Api& api, OrtSessionOptions& session) {
  using Options = OrtCUDAProviderOptionsV2;
  append_provider(api, session,
                  Owned<Options>(api.get<Options*>(api->CreateCUDAProviderOptions),
                                 api->ReleaseCUDAProviderOptions),
                  api->UpdateCUDAProviderOptions,
                  api->SessionOptionsAppendExecutionProvider_CUDA_V2, ort::cuda_options());
}

void append_tensorrt(const Api& api, OrtSessionOptions& session,
                     const ort::ProviderOptions& given) {
  using Options = OrtTensorRTProviderOptionsV2;
  append_provider(api, session,
                  Owned<Options>(api.get<Options*>(api->CreateTensorRTProviderOptions),
                                 api->ReleaseTensorRTProviderOptions),
                  api->UpdateTensorRTProviderOptions,
                  api->SessionOptionsAppendExecutionProvider_TensorRT_V2, given);
}

bool has_provider(const Api& api, std::string_view provider) {
  char** names = nullptr;
  int count = 0;
  api.check(api->GetAvailableProviders(&names, &count));
  const bool found =
      std::any_of(names, names + count, [&](char* name) { return name == provider; });
  api.check(api->ReleaseAvailableProviders(names, count));
  return found;
}

class GpuRuntime final : public Runtime {
 public:
  GpuRuntime(fs::path library, bool tensorrt) : library_(std::move(library)), tensorrt_(tensorrt) {}

  std::string name() const override { return tensorrt_ ? kTensorRt : kCuda; }
  const RuntimeTraits& traits() const override { return traits_of(name()); }

  Availability availability() override {
    try {
      open();
      return {.available = true,
              .version = version(),
              .library = api_->path().string(),
              .precisions = {"f32", "f16"}};
    } catch (const RuntimeFailure& failure) {
      const bool is_built_in = api_ && has_provider(*api_, provider());
      return {.version = is_built_in ? api_->version() : "", .reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return session_for(model, settings, {});
  }

  // Only the profile tells which provider took a node. Its times are those of the launches.
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t /*timed_calls*/) override {
    ScratchFolder scratch;
    const auto session = session_for(model, settings, [&](OrtSessionOptions* options) {
      api_->check((*api_)->EnableProfiling(options, scratch.new_path("").c_str()));
    });
    session->run(inputs);
    std::vector<Kernel> kernels;
    for (const auto& event : nlohmann::json::parse(read_file(session->end_profiling()))) {
      const auto details = event.value("args", nlohmann::json::object());
      if (details.value("provider", "") != provider()) continue;
      kernels.push_back({details.value("op_name", ""), {event.value("name", "")}});
    }
    return kernels;
  }

 private:
  const char* provider() const {
    return tensorrt_ ? "TensorrtExecutionProvider" : "CUDAExecutionProvider";
  }

  std::string version() const {
    return strf("{} ({}{})", api_->version(), device_->name(),
                tensorrt_ ? ", TensorRT " + ort::tensorrt_version(api_->path()) : "");
  }

  void open() {
    const std::scoped_lock lock(mutex_);
    if (device_) return;
    if (!api_) api_ = std::make_shared<Api>(library_);
    if (!has_provider(*api_, provider())) {
      throw RuntimeFailure(
          strf("this onnxruntime is built without {}.\nRun `pip uninstall onnxruntime`, then `pip "
               "install 'onnxruntime-gpu[cuda,cudnn]'`.",
               provider()));
    }
    ort::CudaDevice device;
    if (tensorrt_) setenv(ort::kNoTf32.first, ort::kNoTf32.second, 1);
    ort::load_nvidia_wheels(api_->path());
    try {
      const auto options = ort::session_options(*api_, {}, {});
      if (tensorrt_) append_tensorrt(*api_, *options, {});
      append_cuda(*api_, *options);
    } catch (const RuntimeFailure& failure) {
      throw RuntimeFailure(strf(
          "{} does not start: {}\nInstall the {} that this onnxruntime-gpu was built for.", name(),
          failure.what(), tensorrt_ ? "TensorRT (pip's `tensorrt`)" : "CUDA and cuDNN libraries"));
    }
    device_ = std::move(device);
  }

  std::unique_ptr<GpuSession> session_for(const fs::path& model, const Settings& settings,
                                          const ort::Customize& customize) {
    open();
    if (settings.streams > 1) throw RuntimeFailure(strf("{} runs one call at a time.", name()));
    if (!tensorrt_) return start(model, settings, customize, {});
    const Model graph = read_onnx(model);
    const auto start_with = [&](const Settings& own) {
      const fs::path file = ort::tensorrt_model(ort::engine_cache(), graph, own, version());
      return start(file, own, customize, ort::tensorrt_options(graph, own, file.parent_path()));
    };
    try {
      return start_with(settings);
    } catch (const RuntimeFailure&) {
      if (settings.shape_ranges.empty()) throw;
    }
    // With a profile, each part of a model that TensorRT takes only in parts needs one too.
    Settings unprofiled = settings;
    unprofiled.shape_ranges.clear();
    auto session = start_with(unprofiled);
    for (const TensorMap& call : ort::extreme_calls(graph, settings)) session->run(call);
    return session;
  }

  std::unique_ptr<GpuSession> start(const fs::path& model, Settings settings,
                                    const ort::Customize& customize,
                                    const ort::ProviderOptions& for_tensorrt) {
    const Api& api = *api_;
    settings.precision = "f32";
    const auto options = ort::session_options(api, model, settings, customize);
    if (tensorrt_) {
      const auto [key, value] = ort::kTensorRtEntry;
      api.check(api->AddSessionConfigEntry(options.get(), key, value));
      append_tensorrt(api, *options, for_tensorrt);
    }
    append_cuda(api, *options);
    return std::make_unique<GpuSession>(api_, model, *options, *device_, device_->used_bytes(),
                                        tensorrt_);
  }

  fs::path library_;
  bool tensorrt_;
  std::mutex mutex_;
  std::shared_ptr<const Api> api_;
  std::optional<ort::CudaDevice> device_;  // once the provider is known to work
};

}  // namespace

std::shared_ptr<Runtime> make_cuda(const fs::path& library) {
  return std::make_shared<GpuRuntime>(library, false);
}

std::shared_ptr<Runtime> make_tensorrt(const fs::path& library) {
  return std::make_shared<GpuRuntime>(library, true);
}

}  // namespace burnish
