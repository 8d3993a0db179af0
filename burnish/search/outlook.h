#pragma once

#include <span>
#include <vector>

#include "burnish/search/finalists.h"

namespace burnish {

// The metric's reading of a model's outputs on the first of these calls, priced as a change of
// structure.
Reading read_outputs(const Course& course, std::span<const Call> calls,
                     const std::vector<TensorMap>& outputs);

// The gate lets one slice of an output be further off than the budget, since noise is uneven.
// Damage that is done on purpose gets no such room.
double spending_margin(const Reading& reading, double budget);

// Tells how much damage the gate would let through, without building anything: it takes one lossy
// candidate's errors on the steering samples, and reads the metric at multiples of them.
class Outlook {
 public:
  Outlook(Arena& arena, const Contender& pilot);

  // The distance at which the forecast is so many standard deviations within the budget.
  double distance_at(double margin) const;

 private:
  struct Point {
    double distance;
    double margin;
  };
  std::vector<Point> points_;  // by distance
};

}  // namespace burnish
