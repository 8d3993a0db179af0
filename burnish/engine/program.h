#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "burnish/engine/ops/operator.h"

namespace burnish::engine {

// A step of a program, as a profile shows it.
struct StepReport {
  std::string type;                // its operator, after those that ran as one with it
  std::vector<std::string> names;  // its own, then those of its constants and outputs
  bool integer = false;
  double seconds = 0;
};

// A region from partition(), with its weights packed. It keeps nothing of the model's memory.
class Program {
 public:
  // A call that needs more than `most_bytes` fails; by default that is the machine's memory. Throws
  // Unsupported for a node that the engine does not take, and InputError for an invalid graph.
  // `after_packing` is called each time that it has copied a node's weights.
  Program(Model region, const KernelSet& kernels, size_t most_bytes = 0,
          const std::function<void()>& after_packing = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  const std::vector<ValueInfo>& outputs() const { return outputs_; }

  // Inputs and outputs are in the graph's order. Safe from several threads, each of which leads a
  // team of its own. `times` is empty, or has step_count() entries, which it adds to. A step graph
  // with cached attention needs a state. Throws RuntimeFailure.
  std::vector<Tensor> run(std::span<const Tensor> inputs, Team& team,
                          std::span<StepTime> times = {}, StepState* state = nullptr) const;

  size_t step_count() const;
  std::vector<StepReport> report(std::span<const StepTime> times) const;
  // What the arenas of its idle callers hold.
  size_t arena_bytes() const;

 private:
  struct Step;
  struct Constant;
  class Caller;

  const KernelSet& kernels_;
  size_t most_bytes_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  Weights weights_;
  // A call keeps each value in a slot. Slot 0 stays empty, and the inputs' follow it.
  size_t slot_count_ = 1;
  std::vector<Constant> constants_;
  std::vector<Step> steps_;
  std::vector<size_t> output_slots_;

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Caller>> idle_;
};

}  // namespace burnish::engine
