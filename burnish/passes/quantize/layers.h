#pragma once

#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// A convolution or matrix product of the top graph, with constant float32 weights.
struct Layer {
  size_t node = 0;
  std::string name;  // for people
  // Part of the names of its int8 node and constants, by which a runtime's kernels are traced.
  std::string tag;
  bool is_conv = false;
  bool is_depthwise = false;

  std::string input;
  size_t input_rank = 0;
  std::string weight;         // the constant, even if the layer reads it through a Transpose
  bool outputs_first = true;  // whether that constant's first axis counts the outputs
  std::string bias;           // a constant with a value per output, or empty
  // Where the sum of product and bias appears. For a MatMul, that is the output of the Add.
  std::string sum;
  // The sum, or the output of a ReLU or Clip that alone reads it.
  std::string activated;

  double multiplications = 0;
  // In multiplications' worth of time: what int8 saves, and what float among int8 layers costs.
  double time_at_stake = 0;
};

// A node's name without the tag that quantizing added.
inline std::string untagged(const std::string& name) { return name.substr(0, name.rfind("/int8.")); }

// `shapes` has those of every product's operands and result.
std::vector<Layer> find_layers(const Graph& graph, const ValueShapes& shapes);

}  // namespace burnish
