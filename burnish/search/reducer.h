#pragma once

#include <optional>
#include <vector>

#include "burnish/search/damage_forecast.h"
#include "burnish/search/recipe.h"

namespace burnish {

// Spends what a candidate leaves of the budget on changes of structure. It joins the knobs of all
// such techniques with those of the candidate's arithmetic, and builds the versions that save most
// for their damage. What each really does corrects what is foretold of the next.
class Reducer {
 public:
  // A lossless leader has no appraisal.
  Reducer(Trials& trials, Version leader, std::optional<Appraisal> appraisal);

  Id leader() const { return leader_.id; }
  // Its techniques. One that has been measured is null.
  std::vector<const Tuner*> unmeasured() const;

  struct Reduced {
    Version version;
    Appraisal appraisal;
  };
  // For a lossless leader, the first measurement also builds a version, to learn from its errors.
  std::optional<Reduced> measure(size_t technique, double seconds);

  // How many times better than the leader the version for that margin should be. Nothing if it
  // would reduce nothing, or be like one that was built.
  std::optional<double> gain_at(double margin) const;
  double build_seconds() const { return build_seconds_; }
  std::optional<Reduced> build_at(double margin);

  // Adds rows that show what a larger budget would buy, as far as there is time.
  void show_what_lies_beyond();

 private:
  struct Part {
    Ingredient ingredient;
    std::optional<std::vector<Knob>> knobs;
  };
  struct Plan {
    Recipe recipe;
    double cost = 0;
    double reduction_damage = 0;  // as the techniques foretell it
    double other_damage = 0;
  };

  std::vector<Knob> all_knobs() const;
  Plan plan_of(const Choice& choice) const;
  std::optional<Plan> plan_for(double damage) const;
  std::optional<Reduced> build(const Plan& plan);

  Trials& trials_;
  Version leader_;
  std::optional<Appraisal> appraisal_;
  Base start_;
  std::vector<Part> parts_;
  std::vector<Knob> layer_knobs_;  // of the arithmetic, if its layers were measured
  std::optional<Worth> worth_;
  double whole_worth_ = 0;
  std::optional<DamageForecast> forecast_;
  double correction_ = 1;  // the real damage of the reductions over what was foretold
  std::vector<double> built_costs_;
  std::vector<double> built_margins_;
  double build_seconds_ = 0;
};

}  // namespace burnish
