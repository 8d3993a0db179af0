#pragma once

#include <onnxruntime_c_api.h>

#include <functional>
#include <memory>

#include "burnish/engine/partition.h"
#include "burnish/engine/program.h"

namespace burnish::engine {

// ONNX Runtime has had all that the operator uses since this version of its interface.
inline constexpr uint32_t kOperatorVersion = 17;

// The name of an exported region's graph. Its fused operators may change from version to version.
std::string region_name();

// A region as the operator runs it.
struct OpenRegion {
  std::shared_ptr<const Program> program;
  std::span<StepTime> times;  // empty unless it is profiled
};

// The Region node as a custom operator of ONNX Runtime, which runs on that runtime's own threads.
// It must outlast the sessions that have it.
class RegionOperator : private OrtCustomOp {
 public:
  // `description` lasts as long as the session does.
  using Open = std::function<OpenRegion(const Tensor& description)>;

  RegionOperator(const OrtApi& api, Open open);
  RegionOperator(const RegionOperator&) = delete;
  RegionOperator& operator=(const RegionOperator&) = delete;
  ~RegionOperator();

  OrtStatus* add_to(OrtSessionOptions* options) const;

 private:
  const OrtApi& api_;
  Open open_;
  OrtCustomOpDomain* domain_ = nullptr;
};

}  // namespace burnish::engine
