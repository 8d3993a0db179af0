#pragma once

#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// The graph of a model whose inputs are fixed, in the form that `tally` takes: the types of values
// are in `value_infos`, in bodies too. Where the sizes decide them, a Loop or Scan gains the
// attribute "steps", and an If keeps only the branch that is taken.
Graph with_types(Model model, Evaluator& evaluator, std::vector<std::string>& notes);

}  // namespace burnish
