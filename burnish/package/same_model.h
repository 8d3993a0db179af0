#pragma once

#include <functional>
#include <set>
#include <string>

#include "burnish/package/folder.h"

// Whether two packages are of one model.

namespace burnish {

enum class ModelMatch {
  same,   // shown to be, and their machines can be merged
  close,  // perhaps one model, but not shown to be, or with two interfaces
  other,
};

// Whether the lossless variants of both answer one input, and differently.
using AnswersDiffer = std::function<bool(const PackageFolder&, const PackageFolder&)>;

// The hashes of the source or its export, and of their exact rewrites. Packages that share one are
// of one model.
std::set<std::string> model_hashes(const PackageFolder& package);

bool has_model_hash(const PackageFolder& package, const std::set<std::string>& hashes);

// `differ` is asked only if no hash is shared, as after two exports of one module.
ModelMatch match_models(const PackageFolder& a, const PackageFolder& b,
                        const AnswersDiffer& differ);

}  // namespace burnish
