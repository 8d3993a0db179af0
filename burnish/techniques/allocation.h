#pragma once

#include <cstddef>
#include <vector>

namespace burnish {

struct Option {
  double saving = 0;  // of seconds, or bytes
  double damage = 0;
};
// The options for one part of a model. The first leaves it as it is.
using Knob = std::vector<Option>;
// An option for each knob.
using Choice = std::vector<size_t>;

Option total(const std::vector<Knob>& knobs, const Choice& choice);

// The last option of each.
Choice boldest(const std::vector<Knob>& knobs);

// Both take steps in the order of saving for damage, along each knob's convex hull.
// The most saving with at most that damage.
Choice spend(const std::vector<Knob>& knobs, double damage);
// The least damage with about that saving, or the most saving that there is.
Choice reach(const std::vector<Knob>& knobs, double saving);

}  // namespace burnish
