#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "burnish/engine/call.h"
#include "burnish/ir/graph.h"

namespace burnish::engine {

// The domain of the nodes that stand for several of ONNX's. They are in no package.
inline constexpr const char* kFusedDomain = "burnish.engine";

// An omitted input has an empty value, also at the end.
using Inputs = std::span<const Value>;
using Outputs = std::span<Value>;

// A node, with what is known of its inputs before any call. Both lists are as long as Inputs.
struct Setup {
  const Node& node;
  int64_t opset;
  std::vector<DType> types;
  std::vector<const Tensor*> constants;
  Weights* weights;  // null if the question is only whether the engine takes the node

  int64_t integer(std::string_view attribute, int64_t fallback) const {
    return node.get<int64_t>(attribute, fallback);
  }
  // Empty if it is absent.
  std::vector<int64_t> list(std::string_view attribute) const {
    return node.get<std::vector<int64_t>>(attribute, {});
  }
};

// `run` checks every size that it relies on, and fails with RuntimeFailure.
struct Prepared {
  std::vector<DType> outputs;
  std::function<void(Call&, Inputs, Outputs)> run;
  std::vector<size_t> packed;  // the inputs that it has taken in, and that `run` does not get
  std::string type;            // in a profile, if that is not its operator
  bool is_integer = false;
  bool adds_layers = false;  // to the strips. Any other step first waits for them
};

using MaybePrepared = std::optional<Prepared>;

// For an operator with one output, which `compute(call, inputs)` returns.
template <typename Compute>
Prepared one_output(DType dtype, Compute compute, std::vector<size_t> packed = {}) {
  return {{dtype},
          [compute = std::move(compute)](Call& call, Inputs in, Outputs out) {
            out[0] = compute(call, in);
          },
          std::move(packed)};
}

struct Operator {
  std::string_view name;
  // A letter for each input: f is f32, u is u8, s is i8, b is bool, i is i32 or i64, n is f or i, a
  // is any type, and a digit is the type of that input. Those after | are optional, and * repeats
  // the last.
  std::string_view inputs;
  std::string_view attributes;  // those that it understands, each followed by a space
  // Nothing if it does not take this node.
  MaybePrepared (*prepare)(const Setup&);
  bool has_epilogue = false;  // and understands its attributes too
};

// Whether its operators mean what the engine takes them to.
bool knows_opset(int64_t opset);

std::span<const Operator> standard_operators();

// `type_of` gives DType::undefined, and `constant_of` null, for what is not known.
struct Surroundings {
  int64_t opset;
  std::function<DType(const std::string&)> type_of;
  std::function<const Tensor*(const std::string&)> constant_of;
  Weights* weights = nullptr;
};

// Nothing if the engine does not take the node. `input_count` gets the length of its Inputs.
MaybePrepared prepare_node(const Node& node, const Surroundings& surroundings,
                           size_t* input_count = nullptr);

}  // namespace burnish::engine
