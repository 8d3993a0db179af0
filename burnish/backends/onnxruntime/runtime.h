#pragma once

#include "burnish/runtime/runtime.h"

namespace burnish {

std::shared_ptr<Runtime> make_onnxruntime(const std::filesystem::path& library);

// Under another name, and with the library of operators that lies beside each model as `operators`.
std::shared_ptr<Runtime> make_onnxruntime_with(const std::filesystem::path& library,
                                               std::string name, std::string operators);

}  // namespace burnish
