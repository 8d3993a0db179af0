#include "burnish/backends/factories.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"
#include "burnish/backends/onnxruntime/cuda.h"
#include "burnish/backends/onnxruntime/providers.h"
#include "burnish/backends/onnxruntime/session.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

using ort::Api;

// Its timed calls have their inputs on the device already, and leave their outputs there.
class GpuSession final : public ort::Session {
 public:
  GpuSession(const std::shared_ptr<const Api>& shared, const fs::path& model,
             const OrtSessionOptions& options, ort::CudaDevice device, uint64_t used_before)
      : ort::Session(shared, model, options),
        device_(std::move(device)),
        used_before_(used_before),
        memory_(api().get<OrtMemoryInfo*>(api()->CreateMemoryInfo, "Cuda", OrtDeviceAllocator, 0,
                                          OrtMemTypeDefault),
                api()->ReleaseMemoryInfo) {}

  void stage(std::vector<TensorMap> calls) override {
    bindings_.clear();
    calls_ = std::move(calls);
    for (const TensorMap& call : calls_) bindings_.push_back(bind(call));
  }

  double time(size_t first, size_t count) override {
    if (bindings_.empty() || count == 0) throw InternalError("there are no calls to time.");
    seconds_of(*bindings_[(first + bindings_.size() - 1) % bindings_.size()]);
    double seconds = 0;
    for (size_t i = 0; i < count; ++i)
      seconds += seconds_of(*bindings_[(first + i) % bindings_.size()]);
    return seconds / static_cast<double>(count);
  }

  Lap lap(const TensorMap& inputs) override {
    Lap lap{run(inputs)};
    lap.seconds = seconds_of(*bind(inputs));
    return lap;
  }

  // The arena never shrinks, so what is held now is the peak.
  uint64_t device_memory() override {
    return std::max(device_.used_bytes(), used_before_) - used_before_;
  }

 private:
  // Binding copies an input to the device of the node that reads it.
  Owned<OrtIoBinding> bind(const TensorMap& inputs) const {
    const Api& api = this->api();
    Owned<OrtIoBinding> binding(api.get<OrtIoBinding*>(api->CreateIoBinding, handle()),
                                api->ReleaseIoBinding);
    for (const auto& [name, tensor] : inputs) {
      api.check(api->BindInput(binding.get(), name.c_str(), view_of(tensor).get()));
    }
    api.check(api->SynchronizeBoundInputs(binding.get()));
    return binding;
  }

  double seconds_of(OrtIoBinding& binding) const {
    const Api& api = this->api();
    // A binding keeps its last outputs, whose shapes may depend on the values.
    api->ClearBoundOutputs(&binding);
    for (const std::string& name : output_names()) {
      api.check(api->BindOutputToDevice(&binding, name.c_str(), memory_.get()));
    }
    const auto start = std::chrono::steady_clock::now();
    api.check(api->RunWithBinding(handle(), nullptr, &binding));
    api.check(api->SynchronizeBoundOutputs(&binding));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  ort::CudaDevice device_;
  uint64_t used_before_;
  Owned<OrtMemoryInfo> memory_;
  std::vector<TensorMap> calls_;  // an input that a node reads on the host is bound as it lies
  std::vector<Owned<OrtIoBinding>> bindings_;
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
    const auto options = options_for(model, settings);
    return std::make_unique<GpuSession>(api_, model, *options, *device_, device_->used_bytes());
  }

  // Only the profile tells which provider took a node. Its times are those of the launches.
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t /*timed_calls*/) override {
    ScratchFolder scratch;
    const auto options = options_for(model, settings);
    const Api& api = *api_;
    api.check(api->EnableProfiling(options.get(), scratch.new_path("").c_str()));
    ort::Session session(api_, model, *options);
    session.run(inputs);
    std::vector<Kernel> kernels;
    for (const auto& event : nlohmann::json::parse(read_file(session.end_profiling()))) {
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

  std::string version() const { return strf("{} ({})", api_->version(), device_->name()); }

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

  Owned<OrtSessionOptions> options_for(const fs::path& model, const Settings& settings) {
    open();
    if (settings.streams > 1) throw RuntimeFailure(strf("{} runs one call at a time.", name()));
    Settings host = settings;
    host.precision = "f32";
    auto options = ort::session_options(*api_, model, host);
    if (tensorrt_) {
      const fs::path folder = ort::engine_folder(ort::engine_cache(), model, settings, version());
      append_tensorrt(*api_, *options, ort::tensorrt_options(model, settings, folder));
    }
    append_cuda(*api_, *options);
    return options;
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
