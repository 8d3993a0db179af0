#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "burnish/ir/graph.h"

namespace burnish {

using Types = std::unordered_map<std::string, ValueInfo>;
using ValueShapes = std::unordered_map<std::string, Shape>;

// What a pass may ask about a model, without knowing any runtime. An output that a pass adds needs
// only its name. Every method throws RuntimeFailure if the runtime refuses the model.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // Types of the top graph's values, for any input that the model accepts: a size is fixed only
  // if it is the same whatever the dynamic sizes are. A value of unknown type is left out.
  virtual Types infer(const Model& model) = 0;

  // The outputs of a model that has no inputs.
  virtual TensorMap compute(const Model& model) = 0;

  // Loads the model, to be run as often as needed.
  using Runner = std::function<TensorMap(const TensorMap& inputs)>;
  virtual Runner open(const Model& model) = 0;

  // The calibration calls.
  virtual size_t call_count() const = 0;
  virtual TensorMap call(size_t index) = 0;

  // Runs the model on the first `calls` of them, or on all if there are fewer.
  void observe(const Model& model, size_t calls,
               const std::function<void(const TensorMap& outputs)>& visit) {
    const Runner run = open(model);
    for (size_t i = 0; i < calls && i < call_count(); ++i) visit(run(call(i)));
  }
};

}  // namespace burnish
