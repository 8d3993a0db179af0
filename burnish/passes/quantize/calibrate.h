#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/ir/builder.h"
#include "burnish/ir/evaluator.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/quantize/ranges.h"

namespace burnish {

struct Calibration {
  // Of each layer's input, and of each convolution's activated output.
  std::map<std::string, Distribution> values;
  // By layer, the mean of each input channel.
  std::vector<std::vector<double>> input_means;
};

// Gives rows of the means of each channel, of the layer's input or output.
std::string probe_means(Builder& build, const Layer& layer, const std::string& value,
                        int64_t channels);

// The runtime reduces each activation, so that little of it has to be moved.
Calibration calibrate(const Model& model, const std::vector<Layer>& layers,
                      const ValueShapes& shapes, Evaluator& evaluator, size_t calls,
                      const std::function<void()>& after_call = {});

}  // namespace burnish
