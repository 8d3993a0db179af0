#pragma once

#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/search/arena.h"

namespace burnish {

// A model that candidates are made from.
struct Recipe {
  std::string name;
  Model model;  // its attention may be lifted; that of the files is not
  std::vector<fs::path> files;
};

// Writes the model into the job's scratch folder.
Recipe store_recipe(const Job& job, std::string name, Model model);

// A row for a recipe that could not be built.
Id add_unbuilt(Arena& arena, const std::string& name, bool lossless, const std::string& reason);

// Runs models on the steering calls, in the reference runtime. It does not lower them.
std::unique_ptr<Evaluator> steering_evaluator(Arena& arena);

// The source after the exact rewrites. With `for_int8`, it has an opset that int8 can use, if the
// host can convert it. It is the source itself if nothing applies.
Recipe cleaned_recipe(Arena& arena, const Recipe& source, bool for_int8, Evaluator& evaluator);

// The recipe without the work on padding, if the samples have enough of it.
std::optional<Recipe> unpadded_recipe(Arena& arena, const Recipe& recipe, Evaluator& evaluator);

}  // namespace burnish
