#pragma once

#include <set>
#include <string>
#include <vector>

#include "burnish/ir/graph.h"

namespace burnish {

// The arguments of an XLA program that hold weights: all but those that `samples` names, by their
// whole name or its start, as "batch" names "batch.image". Without any, it goes by the arguments'
// names and uses, and a note says what it chose.
std::set<std::string> weight_arguments(const Graph& outline,
                                       const std::vector<std::string>& samples,
                                       std::vector<std::string>& notes);

}  // namespace burnish
