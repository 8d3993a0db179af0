#pragma once

#include <mutex>
#include <set>

#include "burnish/backends/openvino/api.h"
#include "burnish/runtime/runtime.h"

namespace burnish::openvino {

class Session final : public burnish::Session {
 public:
  Session(std::shared_ptr<const Api> api, const fs::path& model, const Settings& settings,
          bool profile = false);

  TensorMap run(const TensorMap& inputs) override;
  // Needs `profile`.
  std::vector<Kernel> kernels(const TensorMap& inputs, size_t timed_calls);

 private:
  Owned<ov_infer_request_t> take_request();
  TensorMap infer(ov_infer_request_t* request, const TensorMap& inputs) const;

  std::shared_ptr<const Api> api_;
  Owned<ov_compiled_model_t> compiled_;
  std::vector<std::string> outputs_;
  std::set<std::string> inputs_read_;  // OpenVINO may drop the others
  std::mutex mutex_;
  std::vector<Owned<ov_infer_request_t>> idle_requests_;  // one serves one thread at a time
};

}  // namespace burnish::openvino
