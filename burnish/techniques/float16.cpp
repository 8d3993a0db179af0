// A graph in float16, for GPUs. On a processor, narrow floats are a runtime's setting instead.

#include "burnish/passes/quantize/float16.h"

#include "burnish/techniques/plain_tuner.h"

namespace burnish {

std::shared_ptr<Tuner> float16(Study& study, const Target& target) {
  constexpr double kUsualGain = 1.8;
  constexpr size_t kRangeCalls = 32;
  require(target.traits.on_gpu, "a graph in float16 is for GPUs.");
  return std::make_shared<PlainTuner>(kUsualGain, "fp16", [&study](Draft& draft) {
    Halved halved = to_half(lowered(draft.model), *study.evaluator, kRangeCalls);
    require(halved.nodes > 0, "no layer of it fits float16.");
    draft.model = std::move(halved.model);
    draft.float_layers = std::move(halved.float_layers);
  });
}

}  // namespace burnish
