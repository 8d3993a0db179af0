#pragma once

#include <optional>
#include <string>
#include <vector>

namespace burnish::page {

struct Tick {
  double value = 0;
  std::string text;
};

// Linear up to the knee, and logarithmic beyond it.
struct Axis {
  double low = 0;
  double high = 1;
  std::optional<double> knee;
  double squeeze = 1;  // the length of a factor of e beyond the knee, in knees
  std::vector<Tick> ticks;

  // From 0 at `low` to 1 at `high`. A value outside them is at the nearer end.
  double place(double value) const;
};

// For milliseconds: linear from zero, or logarithmic if the times are far apart.
Axis time_axis(double fastest, double slowest);

// Likewise for bytes.
Axis size_axis(double smallest, double largest);

// It includes zero and the budget, and keeps half of its length for drops within the budget.
Axis drop_axis(double least, double most, std::optional<double> budget);

}  // namespace burnish::page
