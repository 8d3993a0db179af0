#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/builder.h"
#include "burnish/ir/evaluator.h"
#include "burnish/ir/operators.h"

// What passes read from a node's operands, in the form of any opset.

namespace burnish {

// The oldest opset in which passes follow an axis through a graph.
inline constexpr int64_t kStructureOpset = 11;

// The shape of every constant, and of every tensor that is read, in one calibration call. Where the
// model allows it, the batch has two samples. They prove nothing about other calls, which is what
// `symbolic_shapes` is for.
ValueShapes observed_shapes(const Model& model, Evaluator& evaluator);

// The axes that a reduction, a norm or a softmax works across, counted from the front. Nothing for
// another operator, or if they are not constant.
std::optional<Ints> axes_across(const Node& node, size_t rank, const GraphIndex& index,
                                int64_t opset);
bool keeps_axes(const Node& node);
// A Gemm that neither scales nor transposes its first operand, nor scales its bias.
bool is_plain_gemm(const Node& node);
// A Transpose's permutation.
Ints perm_of(const Node& transpose, size_t rank);
// The node's `axis` attribute, counted from the front.
size_t axis_of(const Node& node, size_t rank, int64_t fallback);
// The axes from `first` on.
Ints axes_from(size_t first, size_t rank);
// The values of a constant integer input.
std::optional<Ints> ints_input(const Node& node, size_t position, const GraphIndex& index);
// Whether every element is that number. Stops reading at the first that differs.
bool is_filled_with(const Tensor& tensor, double value);
// The value of a float32 constant with one element.
std::optional<float> scalar_of(const std::string& value, const GraphIndex& index);

// Neighbouring positions along one axis. The bounds are as a Slice takes them.
struct Span {
  size_t axis = 0;
  int64_t start = 0;
  int64_t end = 0;

  bool is_first() const { return start == 0 && end == 1; }
  bool is_last() const { return start == -1 && end == INT64_MAX; }
  bool operator==(const Span&) const = default;
};

// What a Slice, or a Gather of one position, reads of its first input.
std::optional<Span> span_read(const Node& node, size_t rank, const GraphIndex& index);

// A MatMul with a constant float32 matrix, and the Add of a constant vector if there is one.
struct Linear {
  const Node* product = nullptr;
  const Tensor* weight = nullptr;
  const Tensor* bias = nullptr;
};

std::optional<Linear> linear_making(const std::string& value, const GraphIndex& index);
// Writes one whose product has this name, or the nearest that is free.
std::string write_linear(Builder& build, const std::string& name, const std::string& input,
                         const Tensor& weight, const Tensor* bias);

// The node whose only output is the value, for a pass that changes it in place.
std::vector<Node>::iterator making(Graph& graph, const std::string& value);

// The tensor with only these positions along the axis.
Tensor take(const Tensor& tensor, size_t axis, const std::vector<size_t>& positions);
// `count` numbers from `first` on.
std::vector<size_t> run_of(size_t first, size_t count);
Tensor transposed(const Tensor& matrix);

}  // namespace burnish
