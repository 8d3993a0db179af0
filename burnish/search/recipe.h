#pragma once

#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/search/arena.h"

namespace burnish {

// A model that candidates are made from.
struct Recipe {
  std::string name;
  Model model;
  std::vector<fs::path> files;
};

// Writes the model into the job's scratch folder.
Recipe store_recipe(const Job& job, std::string name, Model model);

// A row for a recipe that could not be built.
Id add_unbuilt(Arena& arena, const std::string& name, bool lossless, const std::string& reason);

// The source after the exact rewrites, at an opset that int8 can use if the host can convert it.
// It is the source itself if nothing applies.
Recipe cleaned_recipe(Arena& arena, const Recipe& source, Evaluator& evaluator);

}  // namespace burnish
