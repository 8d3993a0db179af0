#pragma once

#include "burnish/runtime/runtime.h"

namespace burnish {

std::shared_ptr<Runtime> make_onnxruntime(const std::filesystem::path& library);

}  // namespace burnish
