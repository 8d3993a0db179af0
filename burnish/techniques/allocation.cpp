#include "burnish/techniques/allocation.h"

#include <cmath>
#include <optional>
#include <utility>

namespace burnish {
namespace {

// Takes the best step that stays within both limits, until none does.
Choice climb(const std::vector<Knob>& knobs, Option room) {
  Choice choice(knobs.size());
  while (true) {
    std::optional<std::pair<size_t, size_t>> best;
    Option taken;
    for (size_t k = 0; k < knobs.size(); ++k) {
      const Option& from = knobs[k][choice[k]];
      for (size_t i = choice[k] + 1; i < knobs[k].size(); ++i) {
        const Option step{knobs[k][i].saving - from.saving, knobs[k][i].damage - from.damage};
        if (!(step.saving > 0 && step.saving <= room.saving && step.damage <= room.damage))
          continue;
        if (best && step.damage * taken.saving >= taken.damage * step.saving) continue;
        best = {k, i};
        taken = step;
      }
    }
    if (!best) return choice;
    choice[best->first] = best->second;
    room = {room.saving - taken.saving, room.damage - taken.damage};
  }
}

}  // namespace

Option total(const std::vector<Knob>& knobs, const Choice& choice) {
  Option sum;
  for (size_t k = 0; k < knobs.size(); ++k) {
    sum = {sum.saving + knobs[k][choice[k]].saving, sum.damage + knobs[k][choice[k]].damage};
  }
  return sum;
}

Choice boldest(const std::vector<Knob>& knobs) {
  Choice choice;
  for (const Knob& knob : knobs) choice.push_back(knob.size() - 1);
  return choice;
}

Choice spend(const std::vector<Knob>& knobs, double damage) {
  return climb(knobs, {INFINITY, damage});
}

Choice reach(const std::vector<Knob>& knobs, double saving) {
  return climb(knobs, {saving, INFINITY});
}

}  // namespace burnish
