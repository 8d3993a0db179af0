#pragma once

#include "burnish/engine/program.h"
#include "burnish/passes/quantize/quantize.h"

namespace burnish::engine {

// With a stem, residuals, squeeze-and-excite, a skip through a resized map and a head. Its input
// `x` is [n,3,height,width], with even sides.
extern const char* const kImageNetwork;

// The model of that text as the engine's search quantizes it, with every layer in that form.
Model with_int8_maps(const std::string& text, const Tensor& samples, const Int8Form& form = {});

Tensor answer(const Program& program, const std::vector<Tensor>& inputs, size_t threads = 1);
size_t steps_of(const Program& program, const std::string& type);

}  // namespace burnish::engine
