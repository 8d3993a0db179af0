#pragma once

#include "burnish/backends/onnxruntime/api.h"
#include "burnish/runtime/runtime.h"

namespace burnish::ort {

// Changes the options that the settings give.
using Customize = std::function<void(OrtSessionOptions*)>;

Owned<OrtSessionOptions> session_options(const Api& api, const fs::path& model,
                                         const Settings& settings, const Customize& customize = {});

class Session : public burnish::Session {
 public:
  Session(std::shared_ptr<const Api> api, const fs::path& model, const OrtSessionOptions& options);

  TensorMap run(const TensorMap& inputs) override;
  std::vector<ValueInfo> output_types() const;
  // The file of a profile that the options asked for.
  fs::path end_profiling();

 private:
  Owned<OrtValue> view_of(const Tensor& tensor) const;
  Tensor adopt(Owned<OrtValue> value, const char* name) const;

  std::shared_ptr<const Api> api_;
  Owned<OrtSession> session_;
  std::vector<std::string> output_names_;
  std::vector<const char*> output_pointers_;
};

// Runs as many calls at once as the settings have streams. If there are several, further callers
// wait.
std::unique_ptr<burnish::Session> open_session(const std::shared_ptr<const Api>& api,
                                               const fs::path& model, const Settings& settings,
                                               const Customize& customize = {});

// As Runtime::kernels.
std::vector<Kernel> kernels(const std::shared_ptr<const Api>& api, const fs::path& model,
                            const Settings& settings, const TensorMap& inputs, size_t timed_calls,
                            const Customize& customize = {});

}  // namespace burnish::ort
