#pragma once

#include <mutex>
#include <set>

#include "burnish/backends/openvino/api.h"
#include "burnish/runtime/guards.h"
#include "burnish/runtime/runtime.h"

namespace burnish::openvino {

// The shapes that OpenVINO infers for the outputs. An axis that it knows a bound of is named
// after that bound.
std::vector<ValueInfo> output_shapes(const Api& api, const fs::path& model);

// Throws RuntimeFailure rather than give an answer that narrower types may have changed.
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
  std::optional<Alarm> alarm_;         // one more output, if the model needs it
  std::set<std::string> inputs_read_;  // OpenVINO may drop the others
  bool has_one_thread_ = false;
  std::mutex mutex_;
  std::vector<Owned<ov_infer_request_t>> idle_requests_;  // one serves one thread at a time
};

}  // namespace burnish::openvino
