#pragma once

#include <optional>

#include "burnish/search/recipe.h"

// The parts of a search whose source lives in a framework.

namespace burnish {

// The first export that passes the gate. It becomes the winner, however slow it is, so that the
// ONNX candidates have one to beat and a lossless one to fall back on.
std::optional<Recipe> verified_export(Arena& arena);

// Races the framework's other runners against the winner.
void race_runners(Arena& arena);

// Says what a saved package holds, if that is not the winner.
void note_what_is_saved(Result& result);

}  // namespace burnish
