#pragma once

#include <string>
#include <vector>

#include "burnish/package/same_model.h"

// Saving a package where there may be one already. docs/automation.md has the rules.

namespace burnish {

// Who named the target. A name that Burnish chose never replaces another model's package.
enum class NamedBy { user, burnish };

struct Updated {
  fs::path folder;                 // that has the new result: the target, or one beside it
  std::vector<std::string> notes;  // what the user must be told
};

// Safe against other processes that update the same target. Throws NameTaken, with the target
// unchanged, if it holds what may not be replaced.
Updated update_package(const PackageFolder& package, const fs::path& target, NamedBy named_by,
                       const AnswersDiffer& differ);

// Saves it beside the target, under the first name of NAME, NAME-2, ... that is free.
fs::path save_under_free_name(const PackageFolder& package, const fs::path& target);

// "a/net.burnish" and "old" give "a/net.old.burnish".
fs::path package_beside(const fs::path& target, const std::string& word);

}  // namespace burnish
