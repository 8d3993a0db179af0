#pragma once

#include "burnish/runtime/runtime.h"

// ONNX Runtime's GPU providers. Neither falls back to the processor: without a device they are
// unavailable, and refuse every model.

namespace burnish {

std::shared_ptr<Runtime> make_cuda(const std::filesystem::path& library);
// What TensorRT does not take runs in the CUDA provider.
std::shared_ptr<Runtime> make_tensorrt(const std::filesystem::path& library);

}  // namespace burnish
