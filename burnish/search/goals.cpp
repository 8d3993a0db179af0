#include "burnish/search/goals.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

const Goal& goal_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Goal& goal : kGoals) {
    if (goal.name == name) return goal;
    names.emplace_back(goal.name);
  }
  throw InputError(strf("there is no goal '{}'.\nChoose from {}.", name, quoted_list(names)));
}

}  // namespace burnish
