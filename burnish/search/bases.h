#pragma once

#include <optional>

#include "burnish/search/recipe.h"

// The lossless models that candidates are made from.

namespace burnish {

// The user's file, or the first export that passes the gate. Nothing if there is no such export.
std::optional<Base> original_base(Trials& trials);

// After the exact rewrites. With `for_int8`, it has an opset that int8 can use, if the host can
// convert it. It has the source's name and files if nothing applies.
Base cleaned_base(Trials& trials, const Base& source, bool for_int8);

// Without the work on padding, if the samples have enough of it.
std::optional<Base> unpadded_base(Trials& trials, const Base& cleaned);

// A quick check in the reference runtime, which leaves no row.
bool is_sound(Trials& trials, const Base& base);

}  // namespace burnish
