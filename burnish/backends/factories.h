#pragma once

#include "burnish/base/file.h"
#include "burnish/runtime/runtime.h"

// What the rows in backends.cpp call.

namespace burnish {

// ONNX Runtime's `library` is loaded only for a model that the engine does not take whole.
std::shared_ptr<Runtime> make_engine(const fs::path& library);

std::shared_ptr<Runtime> make_onnxruntime(const fs::path& library);
// Under another name, and with the library of operators that lies beside each model as `operators`.
std::shared_ptr<Runtime> make_onnxruntime_with(const fs::path& library, std::string name,
                                               std::string operators);

// ONNX Runtime's GPU providers. Neither falls back to the processor: without a device they are
// unavailable, and refuse every model. What TensorRT does not take runs in the CUDA provider.
std::shared_ptr<Runtime> make_cuda(const fs::path& library);
std::shared_ptr<Runtime> make_tensorrt(const fs::path& library);

std::shared_ptr<Runtime> make_openvino(const fs::path& library);

}  // namespace burnish
