#pragma once

#include <string>
#include <vector>

#include "burnish/search/trial/trials.h"
#include "burnish/techniques/technique.h"

// How a candidate is made: a lossless base, and techniques from the table.

namespace burnish {

struct Base {
  std::string name;
  std::vector<std::shared_ptr<Study>> graphs;  // the model, and then a text model's encoder
  std::vector<fs::path> files;
  std::vector<fs::path> encoder;
  double usual_gain = 1;  // over the source

  Study& study() const { return *graphs.front(); }
};

struct Ingredient {
  const Technique* technique;
  std::vector<std::shared_ptr<Tuner>> tuners;  // one for each graph
  Choice choice;                               // of the first one's knobs

  Tuner& tuner() const { return *tuners.front(); }
};

struct Recipe {
  Base base;
  std::vector<Ingredient> ingredients;

  // The first of that stage, or null.
  const Ingredient* find(Stage stage) const;
  // With this one added, or in place of the same technique.
  Recipe with(Ingredient ingredient) const;
};

// A candidate with what it was made from.
struct Version {
  Id id = 0;
  Recipe recipe;
  std::function<Work()> integer_work;  // as in a Draft
};

// On the calibration set, unless the evaluator is given.
std::shared_ptr<Study> study_of(Trials& trials, Model model,
                                std::shared_ptr<Evaluator> evaluator = nullptr);
// Writes the model into the job's scratch folder.
std::vector<fs::path> store_model(const Job& job, const Model& model,
                                  AttentionForm form = AttentionForm::plain);

Target target_of(Runtime& runtime, double ratio = 0);
// Throws Unsupported if the technique does not apply.
Ingredient ingredient_for(const Technique& technique, const Base& base, const Target& target);
// Those of that stage which apply, usually gain, and suit the samples.
std::vector<Ingredient> promising(Stage stage, const Base& base, const Target& target);
// Those of that kind which apply. Throws the last one's Unsupported if none does.
std::vector<Ingredient> of_kind(std::string_view kind, const Base& base, const Target& target);

// For a technique that the user has chosen, where the samples lack classes that it could ruin: with
// a budget it throws Unsupported, and without one, where nothing is promised, it adds a note.
void require_all_classes(Trials& trials, const Technique& technique);

// Builds the recipe, and adds its row. Throws an Error if it cannot be built.
Version build_version(Trials& trials, Recipe recipe, const std::string& runtime,
                      const Settings& settings);
// Likewise, but a recipe that cannot be built is a row that has failed.
Version add_version(Trials& trials, const Recipe& recipe, const std::string& runtime,
                    const Settings& settings);

// Asks its runtime for its kernels, once. An int8 version gets its share of integer
// multiplications, and loses if that is zero. On a GPU, one fails if its provider takes no node.
void inspect_kernels(Trials& trials, const Version& version);
// Throws RuntimeFailure if none of the candidate's nodes runs in its runtime's own provider.
void require_placement(Runtime& runtime, const Candidate& candidate, const TensorMap& inputs);

// From a profile, or from its weights for the goal "size". The time of the kernels between the
// layers is spread over them.
Worth worth_of_layers(Trials& trials, const Version& version);

}  // namespace burnish
