#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "burnish/ir/graph.h"

// What Burnish knows about ONNX's own operators. One that has no row is left alone by all rewrites.

namespace burnish {

namespace trait {
enum : uint32_t {
  // The classes, of which an operator has at most one.
  elementwise = 1U << 0,  // an output element depends on that element of each broadcast input
  reshape = 1U << 1,      // it keeps the elements and their order
  copy = 1U << 2,         // it picks, repeats or rearranges elements, and may add a fill
  reduction = 1U << 3,    // along its `axes`
  pool = 1U << 4,         // within each channel; it also counts as homogeneous
  product = 1U << 5,      // a convolution or matrix product of floats
  recurrent = 1U << 6,
  control = 1U << 7,      // it runs subgraphs
  reads_shape = 1U << 8,  // and no value

  // Of the first output.
  same_shape = 1U << 9,  // as the first input
  gives_bool = 1U << 10,
  gives_i64 = 1U << 11,
  selects = 1U << 12,      // it holds only values of the first input, and zeros
  per_channel = 1U << 13,  // each position on axis 1 is computed alone, by its own parameters
  homogeneous = 1U << 14,  // a positive factor on a channel of all inputs scales that channel alike
  accumulates = 1U << 15,  // on integers, it may be far larger than the operands
  smooth = 1U << 16,       // so a formula of such operators is known by its values at some points

  // Of the outputs' shapes, if the inputs' shapes do not decide them.
  sized_by_data = 1U << 17,      // by the values of any input
  sized_by_operands = 1U << 18,  // by those of the inputs after the first
  expands = 1U << 19,            // a few bytes may become any number

  float16 = 1U << 20,   // it is safe in float16 wherever its inputs and outputs fit that type
  unfolded = 1U << 21,  // it is never computed ahead, or merged with an equal node
};
}  // namespace trait

struct OperatorRow {
  std::string_view name;
  uint32_t traits = 0;
};

// Sorted by name.
std::span<const OperatorRow> operator_table();

// Whether the node is of ONNX's own domain, and its operator has any of these traits.
bool has_trait(const Node& node, uint32_t traits);
inline bool is_elementwise(const Node& node) { return has_trait(node, trait::elementwise); }
inline bool is_reshaping(const Node& node) { return has_trait(node, trait::reshape); }
// Whether its outputs depend on its inputs and attributes alone, and it may be folded or merged.
bool is_pure(const Node& node);
// For a choice of operators that only one rule makes.
bool is_one_of(const Node& node, std::initializer_list<std::string_view> standard_ops);

// What an elementwise operator gives for these numbers, if it is one that is computed here.
std::optional<double> evaluate_operator(std::string_view op, std::span<const double> x);
double gelu_value(double x, bool by_tanh);

// The axis counted from the front, if there is such an axis.
std::optional<size_t> normalized_axis(int64_t axis, size_t rank);

// What a Constant makes, or a ConstantOfShape fills with. Nothing for a sparse tensor.
std::optional<Tensor> value_attribute(const Node& node);
// Turns the graph's own Constant nodes into constants.
void lift_constant_nodes(Graph& graph);

}  // namespace burnish
