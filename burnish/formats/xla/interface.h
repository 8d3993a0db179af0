#pragma once

#include "burnish/formats/xla/module.h"
#include "burnish/ir/value_info.h"

namespace burnish::xla {

// An argument or result of @main, as the imported model has it.
ValueInfo info_of(std::string name, const Type& type);

// "result['logits'][0]" gives "logits.0".
std::string plain_name(std::string_view path);

// Of @main, as the text has them. One without a name has the empty one.
std::vector<std::string_view> argument_names(const Module& module);

}  // namespace burnish::xla
