#include "burnish/backends/onnxruntime/session.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish::ort {
namespace {

// ONNX Runtime fixes axes by name, so an axis without one stays dynamic.
void fix_shapes(const Api& api, OrtSessionOptions* options, const fs::path& model,
                const std::map<std::string, Shape>& shapes) {
  const std::vector<ValueInfo> inputs = read_onnx(model).graph.inputs;
  std::map<std::string, int64_t> sizes;
  for (const ValueInfo& input : inputs) {
    const auto found = shapes.find(input.name);
    if (found == shapes.end() || !input.shape || !accepts(input, found->second)) continue;
    for (size_t axis = 0; axis < found->second.size(); ++axis) {
      const int64_t size = found->second[axis];
      int64_t& known = sizes.try_emplace((*input.shape)[axis].name, size).first->second;
      if (known != size) known = -1;
    }
  }
  for (const auto& [name, size] : sizes) {
    if (name.empty() || size < 0) continue;
    api.check(api->AddFreeDimensionOverrideByName(options, name.c_str(), size));
  }
}

Shape dimensions(const Api& api, const OrtTensorTypeAndShapeInfo* info) {
  Shape shape(api.get<size_t>(api->GetDimensionsCount, info));
  api.check(api->GetDimensions(info, shape.data(), shape.size()));
  return shape;
}

DType element_type(const Api& api, const OrtTensorTypeAndShapeInfo* info) {
  return static_cast<DType>(api.get<ONNXTensorElementDataType>(api->GetTensorElementType, info));
}

}  // namespace

Owned<OrtSessionOptions> session_options(const Api& api, const fs::path& model,
                                         const Settings& settings, const Customize& customize) {
  if (settings.precision != "f32") {
    throw RuntimeFailure(strf("onnxruntime has no {} on a processor.", settings.precision));
  }
  Owned<OrtSessionOptions> options(api.get<OrtSessionOptions*>(api->CreateSessionOptions),
                                   api->ReleaseSessionOptions);
  api.check(api->SetIntraOpNumThreads(options.get(), settings.threads));
  api.check(api->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
  api.check(api->SetSessionGraphOptimizationLevel(
      options.get(), settings.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  if (!settings.spins) {
    api.check(api->AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
  }
  if (!settings.fixed_shapes.empty()) fix_shapes(api, options.get(), model, settings.fixed_shapes);
  if (customize) customize(options.get());
  return options;
}

Session::Session(std::shared_ptr<const Api> shared_api, const fs::path& model,
                 const OrtSessionOptions& options)
    : api_(std::move(shared_api)), session_(nullptr, (*api_)->ReleaseSession) {
  const Api& api = *api_;
  session_.reset(
      api.get<OrtSession*>(api->CreateSession, api.environment(), model.c_str(), &options));
  auto* allocator = api.get<OrtAllocator*>(api->GetAllocatorWithDefaultOptions);
  const auto count = api.get<size_t>(api->SessionGetOutputCount, session_.get());
  for (size_t i = 0; i < count; ++i) {
    char* name = api.get<char*>(api->SessionGetOutputName, session_.get(), i, allocator);
    output_names_.emplace_back(name);
    allocator->Free(allocator, name);
  }
  for (const std::string& name : output_names_) output_pointers_.push_back(name.c_str());
}

Owned<OrtValue> Session::view_of(const Tensor& tensor) const {
  const Api& api = *api_;
  return {api.get<OrtValue*>(api->CreateTensorWithDataAsOrtValue, api.host_memory(),
                             const_cast<void*>(tensor.data()), tensor.bytes().size(),
                             tensor.shape().data(), tensor.rank(),
                             static_cast<ONNXTensorElementDataType>(tensor.dtype())),
          api->ReleaseValue};
}

TensorMap Session::run(const TensorMap& inputs) {
  const Api& api = *api_;
  std::vector<const char*> names;
  std::vector<const OrtValue*> values;
  std::vector<Owned<OrtValue>> owned;
  for (const auto& [name, tensor] : inputs) {
    names.push_back(name.c_str());
    values.push_back(owned.emplace_back(view_of(tensor)).get());
  }

  std::vector<OrtValue*> results(output_names_.size());
  api.check(api->Run(session_.get(), nullptr, names.data(), values.data(), values.size(),
                     output_pointers_.data(), results.size(), results.data()));
  owned.clear();
  for (OrtValue* result : results) owned.emplace_back(result, api->ReleaseValue);

  TensorMap outputs;
  for (size_t i = 0; i < owned.size(); ++i) {
    Tensor tensor = adopt(std::move(owned[i]), output_pointers_[i]);
    // An input that is also an output comes back as a view of the caller's bytes.
    if (inputs.contains(output_names_[i])) {
      tensor = Tensor::copy(tensor.dtype(), tensor.shape(), tensor.data());
    }
    outputs[output_names_[i]] = std::move(tensor);
  }
  return outputs;
}

Tensor Session::adopt(Owned<OrtValue> value, const char* name) const {
  const Api& api = *api_;
  if (!value || !api.get<int>(api->IsTensor, value.get())) {
    throw RuntimeFailure(strf("the output '{}' is not a tensor.", name));
  }
  const Owned<OrtTensorTypeAndShapeInfo> info(
      api.get<OrtTensorTypeAndShapeInfo*>(api->GetTensorTypeAndShape, value.get()),
      api->ReleaseTensorTypeAndShapeInfo);
  const DType dtype = element_type(api, info.get());
  if (bit_width(dtype) == 0) {
    throw RuntimeFailure(strf("the output '{}' has the type {}.", name, to_string(dtype)));
  }
  const void* data = api.get<void*>(api->GetTensorMutableData, value.get());
  return Tensor::view(dtype, dimensions(api, info.get()), data, std::move(value));
}

fs::path Session::end_profiling() {
  const Api& api = *api_;
  auto* allocator = api.get<OrtAllocator*>(api->GetAllocatorWithDefaultOptions);
  char* name = api.get<char*>(api->SessionEndProfiling, session_.get(), allocator);
  fs::path path = name;
  allocator->Free(allocator, name);
  return path;
}

std::vector<ValueInfo> Session::output_types() const {
  const Api& api = *api_;
  std::vector<ValueInfo> types;
  for (size_t i = 0; i < output_names_.size(); ++i) {
    ValueInfo& type = types.emplace_back(ValueInfo{output_names_[i]});
    const Owned<OrtTypeInfo> info(
        api.get<OrtTypeInfo*>(api->SessionGetOutputTypeInfo, session_.get(), i),
        api->ReleaseTypeInfo);
    const auto* tensor =
        api.get<const OrtTensorTypeAndShapeInfo*>(api->CastTypeInfoToTensorInfo, info.get());
    if (!tensor) continue;
    if (const DType dtype = element_type(api, tensor); bit_width(dtype) > 0) type.dtype = dtype;
    if (api->TensorTypeAndShape_HasShape(tensor)) type.shape = fixed_dims(dimensions(api, tensor));
  }
  return types;
}

}  // namespace burnish::ort
