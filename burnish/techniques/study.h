#pragma once

#include <any>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <typeindex>
#include <vector>

#include "burnish/base/error.h"
#include "burnish/formats/cache.h"
#include "burnish/ir/evaluator.h"
#include "burnish/measure/gate.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/prune/rank.h"

namespace burnish {

// A float model with the calibration set: all that a technique may learn from. It has no way to
// the held-out samples.
struct Study {
  Model model;                           // its attention may be lifted
  std::shared_ptr<Evaluator> evaluator;  // on the calibration calls; it lowers what it is given
  Calls calls;                           // the same calls

  Runtime& runtime;  // the reference runtime
  Reference& reference;
  Gate& gate;
  Watch& watch;
  Cache& cache;

  int threads = 1;
  double time_limit = INFINITY;
  double call_seconds = 0;  // of the float model, roughly
  bool by_size = false;
  bool may_fit = true;     // false if the samples lack classes that a fit could ruin
  bool generates = false;  // the model is a graph of a text generator, and gives no answers alone

  std::function<void(const std::string&)> note;
  std::function<void(const std::string&)> lacks_time_to;
  // For a text model's step: an evaluator on more text than the calibration set's, and on other.
  std::function<std::shared_ptr<Evaluator>(Runtime& drawer)> drawn_texts;
  std::map<std::type_index, std::any> findings;

  // What several techniques need to know: a `Finding` is made from the study once, or fails once.
  template <typename Finding>
  Finding& shared() {
    if (!findings.contains(typeid(Finding))) {
      try {
        findings.emplace(typeid(Finding), Finding(*this));
      } catch (const RuntimeFailure&) {
        findings.emplace(typeid(Finding), std::current_exception());
      }
    }
    std::any& kept = findings.at(typeid(Finding));
    if (const auto* failure = std::any_cast<std::exception_ptr>(&kept))
      std::rethrow_exception(*failure);
    return std::any_cast<Finding&>(kept);
  }
  // The same calibration set with another model.
  Study of(Model other) const;

  // The metric's reading of outputs on the first of these calls, priced as a change of structure.
  Reading read(std::span<const Call> on, const std::vector<TensorMap>& outputs) const;
  // The damage of outputs on the calibration calls from `first` on.
  double damage(size_t first, const std::vector<TensorMap>& outputs) const;

  // To open a session of the model.
  double load_seconds() const;
  // The float calls that fit this share of the time limit at a nominal speed, so that what a
  // candidate is fitted on follows from the seed and the options, and not from the clock.
  double planned_calls(const std::vector<Layer>& layers, double share) const;
};

// The layers with weights, and the multiplications of a call.
struct Work {
  explicit Work(Study& study) : Work(study.model, *study.evaluator) {}
  Work(const Model& model, Evaluator& evaluator);

  ValueShapes shapes;  // of the products' operands and results
  std::vector<Layer> layers;
  double multiplications = 0;  // of all products, attention included
  std::vector<std::string> uncounted;
};

// What the techniques that change a model's structure start from.
struct Structure {
  explicit Structure(Study& study);

  ValueShapes shapes;  // of every value
  FitCalls calls;
  // A model that is too small for that has mostly overhead to save.
  bool is_worth_reducing = false;
};

// By the layer's name: its seconds, its bytes or its multiplications.
using LayerWorth = std::map<std::string, double>;
double sum_of(const LayerWorth& worth);
// Zero for a layer that it lacks.
double worth_of(const LayerWorth& worth, const std::string& layer);
LayerWorth weight_counts(const Model& model);
LayerWorth multiplication_counts(const std::vector<Layer>& layers);

}  // namespace burnish
