#pragma once

#include <string>
#include <vector>

#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// One lossy change, which the user has chosen.
struct Technique {
  enum class Kind { prune_structured, prune_unstructured, int8, int8_static, int8_dynamic };
  Kind kind;
  double ratio = 0;  // of the weights that pruning removes
};

struct Applied {
  // Its winner is the changed model, whatever that does. The row before it is the same model
  // without the change, in the same runtime.
  Result result;
  std::vector<std::string> failures;  // a clause each
};

// Applies it on the steering samples, and measures it on the others, in the first runtime that the
// job allows. It fails only if its answers are broken, or miss a budget that the job has.
Applied apply_technique(const Job& job, const Technique& technique);

}  // namespace burnish
