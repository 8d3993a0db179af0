#pragma once

#include "burnish/runtime/runtime.h"

namespace burnish {

// Burnish's engine. ONNX Runtime's `library` is loaded only for a model that it does not take
// whole.
std::shared_ptr<Runtime> make_engine(const std::filesystem::path& library);

}  // namespace burnish
