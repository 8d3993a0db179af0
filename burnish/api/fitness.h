#pragma once

#include <string>

#include "burnish/api/package.h"

namespace burnish {

// Marks the variants that cannot serve on this machine as skipped, and warns of them. Throws
// Unsupported if none is left. `name` stands for the package in messages.
void check_fitness(Package::State& state, const Hardware& hardware, const Host& host,
                   const std::string& name);

}  // namespace burnish
