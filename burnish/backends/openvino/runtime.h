#pragma once

#include "burnish/runtime/runtime.h"

namespace burnish {

std::shared_ptr<Runtime> make_openvino(const std::filesystem::path& library);

}  // namespace burnish
