#include "burnish/backends/engine/region_operator.h"

#include <algorithm>
#include <exception>

#include "burnish/base/version.h"

namespace burnish::engine {
namespace {

constexpr std::chrono::microseconds kSpinWithinCall{1000};

struct RegionKernel {
  const OrtApi& api;
  OpenRegion region;
};

void check(const OrtApi& api, OrtStatus* status) {
  if (!status) return;
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owned(status, api.ReleaseStatus);
  throw RuntimeFailure(api.GetErrorMessage(status));
}

template <typename Work>
OrtStatus* status_of(const OrtApi& api, const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  }
}

Tensor view_of(const OrtApi& api, const OrtValue* value) {
  if (!value) throw RuntimeFailure("an input of the engine's operator is missing.");
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api, api.GetTensorTypeAndShape(value, &info));
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)> owned(
      info, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  size_t rank = 0;
  void* data = nullptr;
  check(api, api.GetTensorElementType(info, &type));
  check(api, api.GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(api, api.GetDimensions(info, shape.data(), rank));
  check(api, api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  return Tensor::view(static_cast<DType>(type), std::move(shape), data, nullptr);
}

// The pool tells neither its size nor a thread's number, and may run every item on the caller. So
// the first item to begin leads, and any other helps for as long as the call lasts.
std::vector<Tensor> run_on_pool(const RegionKernel& kernel, OrtKernelContext* context,
                                const std::vector<Tensor>& inputs) {
  struct Shared {
    const RegionKernel& kernel;
    const std::vector<Tensor>& inputs;
    Team team{kSpinWithinCall};
    std::atomic_flag has_leader;
    std::atomic<bool> has_ended = false;
    std::vector<Tensor> outputs;
    std::exception_ptr failure;
  } shared{kernel, inputs};
  const auto take_part = [](void* pointer, size_t) {
    Shared& own = *static_cast<Shared*>(pointer);
    if (own.has_ended) return;
    if (own.has_leader.test_and_set()) return own.team.help(own.team.take_seat());
    try {
      own.outputs = own.kernel.region.program->run(own.inputs, own.team, own.kernel.region.times);
    } catch (...) {
      own.failure = std::current_exception();
    }
    own.has_ended = true;
    own.team.dismiss();
  };
  check(kernel.api,
        kernel.api.KernelContext_ParallelFor(context, take_part, Team::kMostSeats, 0, &shared));
  if (shared.failure) std::rethrow_exception(shared.failure);
  return std::move(shared.outputs);
}

void compute(const RegionKernel& kernel, OrtKernelContext* context) {
  const OrtApi& api = kernel.api;
  size_t count = 0;
  check(api, api.KernelContext_GetInputCount(context, &count));
  std::vector<Tensor> inputs;
  for (size_t i = 1; i < count; ++i) {
    const OrtValue* value = nullptr;
    check(api, api.KernelContext_GetInput(context, i, &value));
    inputs.push_back(view_of(api, value));
  }
  const std::vector<Tensor> outputs = run_on_pool(kernel, context, inputs);
  check(api, api.KernelContext_GetOutputCount(context, &count));
  if (count != outputs.size()) fail("the engine gives {} outputs, not {}.", outputs.size(), count);
  for (size_t i = 0; i < count; ++i) {
    OrtValue* value = nullptr;
    check(api, api.KernelContext_GetOutput(context, i, outputs[i].shape().data(), outputs[i].rank(),
                                           &value));
    Tensor target = view_of(api, value);
    if (target.dtype() != outputs[i].dtype())
      fail("the engine gives {}, not {}.", describe(outputs[i]), describe(target));
    std::ranges::copy(outputs[i].bytes(), static_cast<char*>(target.mutable_data()));
  }
}

}  // namespace

std::string region_name() { return strf("Burnish {}", kVersion); }

RegionOperator::RegionOperator(const OrtApi& api, Open open)
    : OrtCustomOp{}, api_(api), open_(std::move(open)) {
  using Self = const OrtCustomOp*;
  version = kOperatorVersion;
  GetName = [](Self) { return kRegionOp; };
  GetExecutionProviderType = [](Self) { return "CPUExecutionProvider"; };
  GetInputTypeCount = GetOutputTypeCount = [](Self) { return size_t{1}; };
  GetInputType =
      GetOutputType = [](Self, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
  GetInputCharacteristic =
      GetOutputCharacteristic = [](Self, size_t) { return INPUT_OUTPUT_VARIADIC; };
  GetVariadicInputMinArity = GetVariadicOutputMinArity = [](Self) { return 1; };
  GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](Self) { return 0; };
  GetInputMemoryType = [](Self, size_t) { return OrtMemTypeDefault; };
  CreateKernelV2 = [](Self base, const OrtApi*, const OrtKernelInfo* info, void** kernel) {
    const auto& self = *static_cast<const RegionOperator*>(base);
    return status_of(self.api_, [&] {
      int is_constant = 0;
      const OrtValue* value = nullptr;
      check(self.api_, self.api_.KernelInfoGetConstantInput_tensor(info, 0, &is_constant, &value));
      *kernel = new RegionKernel{self.api_,
                                 self.open_(view_of(self.api_, is_constant ? value : nullptr))};
    });
  };
  KernelComputeV2 = [](void* pointer, OrtKernelContext* context) {
    const auto& kernel = *static_cast<const RegionKernel*>(pointer);
    return status_of(kernel.api, [&] { compute(kernel, context); });
  };
  KernelDestroy = [](void* kernel) { delete static_cast<RegionKernel*>(kernel); };

  check(api, api.CreateCustomOpDomain(kFusedDomain, &domain_));
  check(api, api.CustomOpDomain_Add(domain_, this));
}

RegionOperator::~RegionOperator() { api_.ReleaseCustomOpDomain(domain_); }

OrtStatus* RegionOperator::add_to(OrtSessionOptions* options) const {
  return api_.AddCustomOpDomain(options, domain_);
}

}  // namespace burnish::engine
