#pragma once

#include <optional>
#include <vector>

#include "burnish/ir/index.h"

namespace burnish::engine {

// Questions about a graph whose nodes may be malformed.
class Matcher : public GraphIndex {
 public:
  using GraphIndex::GraphIndex;

  // The value's producer, if it is that operator with one output and so many inputs.
  const Node* made_by(const std::string& value, std::string_view op, size_t inputs) const {
    const Node* node = producer(value);
    return node && node->is(op) && node->inputs.size() == inputs && node->outputs.size() == 1
               ? node
               : nullptr;
  }

  // A constant of that type, or null.
  const Tensor* constant_of(const std::string& value, DType dtype) const {
    const Tensor* tensor = constant(value);
    return tensor && tensor->dtype() == dtype ? tensor : nullptr;
  }

  // Of a constant with no axes.
  std::optional<float> scalar(const std::string& value, DType dtype = DType::f32) const {
    const Tensor* tensor = constant_of(value, dtype);
    return tensor && tensor->rank() == 0 ? std::optional(tensor->to_floats()[0]) : std::nullopt;
  }

  // Of a short i64 constant; else empty.
  std::vector<int64_t> integers(const std::string& value) const {
    const Tensor* tensor = constant_of(value, DType::i64);
    return tensor && tensor->size() <= 4 ? tensor->to_ints() : std::vector<int64_t>();
  }
};

}  // namespace burnish::engine
