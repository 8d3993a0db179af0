#pragma once

#include <string>
#include <vector>

#include "burnish/search/calibration.h"
#include "burnish/search/finalists.h"
#include "burnish/search/reductions.h"

namespace burnish {

// One lossy change, which the user has chosen.
struct Technique {
  enum class Kind { prune_structured, prune_unstructured, int8, int8_static, int8_dynamic };
  Kind kind;
  double ratio = 0;  // of the weights that pruning removes

  bool operator==(const Technique&) const = default;
};

// Applies techniques to one model, and keeps what one runtime's version shares with the next.
class Changes {
 public:
  Changes(Arena& arena, Model model, Evaluator& evaluator)
      : arena_(arena), model_(std::move(model)), evaluator_(evaluator) {}

  // Adds a row with the runtime and settings of `like`. Throws Unsupported if it does not apply.
  Contender add(Candidate like, const Technique& technique);

 private:
  Reduced prune(const Technique& technique);
  Contender add_quantized(const Candidate& like, Technique::Kind kind);

  Arena& arena_;
  Model model_;
  Evaluator& evaluator_;
  std::optional<std::pair<Technique, Reduced>> pruned_;
  std::optional<Calibrated> calibrated_;
  bool tried_calibrating_ = false;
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
