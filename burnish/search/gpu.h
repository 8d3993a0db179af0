#pragma once

#include "burnish/search/recipe.h"

namespace burnish {

// The search among the GPU's runtimes: float32, and with a budget fp16 and TensorRT's int8.
void search_gpu(Arena& arena, const Recipe& original, const Recipe& cleaned, Evaluator& evaluator);

// Adds a row for the model in float16, on each of these runtimes.
std::vector<Id> add_halved(Arena& arena, const Model& model,
                           const std::vector<std::string>& runtimes, Evaluator& evaluator);

// Throws RuntimeFailure if none of the candidate's nodes runs in its runtime's own provider.
void require_placement(Runtime& runtime, const Candidate& candidate, const TensorMap& inputs);

}  // namespace burnish
