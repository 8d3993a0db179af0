#pragma once

#include <string>
#include <vector>

#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// One lossy change, which the user has chosen.
struct Change {
  // Kinds of technique, as the table names them. The first that the model allows is taken.
  std::vector<std::string> kinds;
  double ratio = 0;  // of the weights that pruning removes
};

struct Applied {
  // Its winner is the changed model, whatever that does. The row before it is the same model
  // without the change, in the same runtime.
  Result result;
  std::vector<std::string> failures;  // a clause each
};

// Applies it on the calibration set, and measures it on the other samples, in the first runtime
// that the job allows. It fails only if its answers are broken, or miss a budget that the job has.
Applied apply_change(const Job& job, const Change& change);

}  // namespace burnish
