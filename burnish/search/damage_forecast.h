#pragma once

#include <vector>

#include "burnish/search/trial/appraisal.h"
#include "burnish/techniques/study.h"

namespace burnish {

// The gate lets one slice of an output be further off than the budget, since noise is uneven.
// Damage that is done on purpose gets no such room.
double structure_margin(const Reading& reading, double budget);

// Tells how much damage the gate would let through, without building anything: it takes one lossy
// candidate's errors on the calibration set, and reads the metric at multiples of them.
class DamageForecast {
 public:
  DamageForecast(const Study& study, const Appraisal& pilot);

  // The damage at which the gate's bound is so many standard deviations within the budget.
  double damage_at(double margin) const;
  double margin_at(double damage) const;

 private:
  struct Point {
    double damage;
    double margin;
  };
  std::vector<Point> points_;  // by damage
};

}  // namespace burnish
