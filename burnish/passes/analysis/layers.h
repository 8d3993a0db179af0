#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/ir/index.h"

namespace burnish {

// A convolution, matrix product or LSTM of the top graph, with constant float32 weights.
struct Layer {
  size_t node = 0;
  std::string name;  // for people
  // Part of the names of its int8 node and constants, by which a runtime's kernels are traced.
  std::string tag;
  bool is_conv = false;
  bool is_depthwise = false;
  bool is_recurrent = false;  // of the fields below, only the names and the counts are then set

  std::string input;
  size_t input_rank = 0;      // 0 if it is not known, or may change
  std::string weight;         // the constant, even if the layer reads it through a Transpose
  bool outputs_first = true;  // whether that constant's first axis counts the outputs
  std::string bias;           // a constant with a value per output, or empty
  // Where the sum of product and bias appears. For a MatMul, that is the output of the Add.
  std::string sum;
  // The sum, or the output of a ReLU or Clip that alone reads it.
  std::string activated;

  double multiplications = 0;
};

inline bool is_matrix_product(const Layer& layer) { return !layer.is_conv && !layer.is_recurrent; }

// A node's name without the tag that quantizing added.
inline std::string untagged(const std::string& name) {
  return name.substr(0, name.rfind("/int8."));
}

// The name for a layer that a pass adds beside another. It then gets the other's precision.
inline std::string added_layer(const std::string& origin, const std::string& role) {
  return origin + "+" + role;
}

// For a convolution or matrix product. It has no tag, rank or multiplications.
std::optional<Layer> match_layer(const Node& node, const GraphIndex& index);

// A layer whose operands and result are not in `shapes` has no rank or multiplications.
std::vector<Layer> find_layers(const Graph& graph, const ValueShapes& shapes);

// Gives each convolution, matrix product and LSTM a name that no other node has.
void name_products(Graph& graph);

}  // namespace burnish
