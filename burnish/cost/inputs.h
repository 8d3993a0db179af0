#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/value_info.h"

namespace burnish {

struct FixedInputs {
  std::vector<ValueInfo> inputs;
  std::optional<int64_t> batch;  // if it was given, or is a dynamic axis
};

// Fixes every size from `shapes`, by the name of an input or of an axis. The batch is the dynamic
// axis so named, or else the first, and is 1 unless given. Throws InputError for any other size
// that is missing, and for one that does not fit.
FixedInputs fixed_inputs(std::vector<ValueInfo> inputs, const std::map<std::string, Shape>& shapes,
                         std::optional<int64_t> batch);

}  // namespace burnish
