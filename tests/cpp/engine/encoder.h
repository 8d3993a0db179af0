#pragma once

#include <memory>

#include "burnish/engine/program.h"

namespace burnish::engine {

// Two blocks and a masked mean, from `x` [batch, tokens, 16] and `heard` [batch, tokens] to `y`, as
// the search would store them.
struct Encoders {
  Model floats;
  Model packed;  // skips its padding
  Model int8;    // that too, with coarse weights
};

const Encoders& encoders();

// Samples of these lengths, padded to `tokens`. A sample's values depend only on its length.
std::vector<Tensor> encoder_inputs(const std::vector<int64_t>& lengths, int64_t tokens,
                                   bool pads_in_front = false);

// For a model that the engine takes whole.
std::unique_ptr<Program> program_of(const Model& model,
                                    const KernelSet& kernels = best_kernel_set());

}  // namespace burnish::engine
