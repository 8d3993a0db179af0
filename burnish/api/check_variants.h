#pragma once

#include <string>

#include "burnish/api/package.h"

namespace burnish {

// Marks the variants that cannot serve on this machine as skipped, and warns of them. Throws
// Unsupported if none is left. `name` stands for the package in messages. If the first that serves
// may need no library, the later ones are left unchecked, so that their runtimes are not loaded.
void check_variants(Package::State& state, const Hardware& hardware, const Host& host,
                    const std::string& name);

// Checks those, without warnings. Safe from several threads, which must hold no ForkDelay.
void check_later_variants(Package::State& state);

}  // namespace burnish
