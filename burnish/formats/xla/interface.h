#pragma once

#include "burnish/formats/xla/syntax.h"
#include "burnish/ir/value_info.h"

namespace burnish::xla {

// An argument or result of @main, as the imported model has it.
ValueInfo info_of(std::string name, const Type& type);

}  // namespace burnish::xla
