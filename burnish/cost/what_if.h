#pragma once

#include "burnish/cost/model_cost.h"

namespace burnish {

// Throws InputError for a width out of range.
void check_widths(const WhatIf& what_if);

// Sets the layers' widths. Throws InputError for a name that matches no layer.
void assume_widths(ModelCost& cost, const WhatIf& what_if);

}  // namespace burnish
