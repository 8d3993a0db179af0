#include "burnish/workloads/text_phases.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/cost/inputs.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/generation/decoder.h"
#include "burnish/workloads/prompts.h"

namespace burnish {
namespace {

struct StepSizes {
  int64_t rows;
  int64_t encoded;  // the positions of an encoder's input; zero for a causal model
  int64_t known;
  int64_t fresh;
};

Shape step_input_shape(const ValueInfo& input, const StepSizes& sizes) {
  if (input.name == kMask)
    return {sizes.rows, sizes.encoded > 0 ? sizes.encoded : sizes.known + sizes.fresh};
  if (!is_float(input.dtype)) return {sizes.rows, sizes.fresh};
  const std::vector<Dim> dims = input.shape.value_or(std::vector<Dim>());
  if (dims.size() != 4 || !dims[1].is_fixed() || !dims[3].is_fixed())
    throw Unsupported(
        strf("the cache '{}' is {}, which has no known size.", input.name, describe(input)));
  const int64_t length = input.name.starts_with("past.") ? sizes.known : sizes.encoded;
  return {sizes.rows, dims[1].size, dims[2].is_fixed() ? dims[2].size : length, dims[3].size};
}

Phase step_phase(std::string name, const fs::path& graph, const StepSizes& sizes, int64_t count) {
  Phase phase{std::move(name), graph, {}, count};
  for (const ValueInfo& input : read_onnx(graph).graph.inputs) {
    const Shape& shape = phase.shapes[input.name] = step_input_shape(input, sizes);
    if (is_float(input.dtype)) phase.cache_bytes += byte_count(input.dtype, shape);
  }
  return phase;
}

}  // namespace

std::vector<Phase> text_phases(const Generator& generator, const Graphs& graphs, Shapes shapes,
                               std::optional<int64_t> batch, int64_t new_tokens) {
  for (const std::string& name : optional_prompt_arrays(generator)) shapes.erase(name);
  shapes.erase(kDecoderTokens);
  const Shape prompt =
      fixed_shape(fixed_inputs({generator.inputs.front()}, shapes, batch).inputs.front())
          .value_or(Shape());
  const int64_t length = prompt.at(1);
  if (element_count(prompt) == 0 || (!generator.speech && length >= generator.positions)) {
    throw InputError(
        strf("the prompt has the shape {}.\nGive at least one token, and fewer than {}.",
             to_string(prompt), generator.positions));
  }
  std::vector<Phase> phases;
  StepSizes sizes{prompt[0], 0, 0, length};
  if (generator.encodes()) {
    Phase& encoder = phases.emplace_back(Phase{"encoder", graphs.encoder});
    for (const ValueInfo& input : read_onnx(graphs.encoder).graph.inputs)
      encoder.shapes[input.name] = prompt;
    sizes = {prompt[0], length, 0, 1};
  }
  phases.push_back(step_phase("prompt", graphs.model, sizes, 1));
  const int64_t steps = std::min(new_tokens - 1, generator.positions - sizes.fresh);
  if (steps < 1) return phases;
  sizes.known = sizes.fresh + (steps - 1) / 2;
  sizes.fresh = 1;
  phases.push_back(step_phase("step", graphs.model, sizes, steps));
  return phases;
}

}  // namespace burnish
