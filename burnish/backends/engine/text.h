#pragma once

#include <memory>
#include <mutex>

#include "burnish/backends/engine/sessions.h"
#include "burnish/formats/onnx/mapped.h"
#include "burnish/runtime/decoder.h"

namespace burnish::engine {

// A step graph that the engine takes whole, with a paged cache in place of its past and its
// present.
class PagedStep {
 public:
  // Null if the graph is not one.
  static std::unique_ptr<PagedStep> open(MappedModel file, const Settings& settings);
  PagedStep(MappedModel step, StepCaches caches, const Settings& settings);

  // Whether its outputs have the names that a decoder goes by. A profile gives them others.
  bool has_usual_outputs() const;

  // An idle one, if there is one, which has its pages already.
  std::unique_ptr<StepState> take_state();
  void give_back(std::unique_ptr<StepState> state);

  // Starts from the caches among the step's inputs, for so many sequences.
  void fill(StepState& state, const TensorMap& inputs, size_t sequences);
  // Adds the tokens to the cache, and returns the logits. `inputs` needs no caches.
  Tensor run(StepState& state, const TensorMap& inputs, std::span<StepTime> times = {});
  // As Runtime::kernels.
  std::vector<Kernel> kernels(const TensorMap& inputs, size_t timed_calls);

 private:
  StepCaches caches_;
  Program program_;
  Streams threads_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<StepState>> idle_;
};

// `graphs` has the encoder, if there is one, and no step.
std::unique_ptr<TextModel> paged_text_model(std::unique_ptr<PagedStep> step, DecoderGraphs graphs);

}  // namespace burnish::engine
