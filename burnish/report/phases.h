#pragma once

#include <string>
#include <vector>

#include "burnish/cost/model_cost.h"
#include "burnish/runtime/json.h"

// The phases of generating text, in a cost or a profile.

namespace burnish {

Json phases_json(const std::vector<PhaseCost>& phases);
// A table and an empty line; nothing if there are no phases.
std::string phases_text(const std::vector<PhaseCost>& phases, std::string_view indent = "");

}  // namespace burnish
