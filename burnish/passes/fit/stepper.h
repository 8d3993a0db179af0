#pragma once

#include <functional>
#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// Runs a model a stretch at a time on the first calibration calls. It keeps the values that later
// nodes read, so that work which goes layer by layer takes about one pass over the model.
class Stepper {
 public:
  Stepper(Evaluator& evaluator, size_t calls) : evaluator_(evaluator), kept_(calls) {}

  size_t calls() const { return kept_.size(); }

  struct Request {
    std::vector<std::string> values;
    // The nodes before this one will be the same in every later request, so their values are kept,
    // if they fit in memory.
    size_t settled = 0;
    std::function<bool(size_t call)> wants;  // all calls, if empty
  };
  using Visit = std::function<void(size_t call, const TensorMap& values)>;
  void run(const Model& model, const Request& request, const Visit& visit);

 private:
  Model part_of(const Model& model, const std::vector<std::string>& values) const;

  Evaluator& evaluator_;
  std::vector<TensorMap> kept_;  // by call
};

// The values that are outputs of the model.
TensorMap outputs_among(const TensorMap& values, const Model& model);

}  // namespace burnish
