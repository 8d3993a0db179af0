#pragma once

#include <concepts>
#include <functional>
#include <vector>

#include "burnish/ir/tensor.h"

namespace burnish {

// One call's loss, from a candidate's outputs and the source's, whose shapes may differ. Its mean
// is the drop. A function with a third parameter also gets the labels of each row, if all have any.
class MetricFunction {
 public:
  using Labels = std::vector<Tensor>;

  MetricFunction() = default;
  MetricFunction(std::nullptr_t) {}
  template <std::invocable<const TensorMap&, const TensorMap&, const Labels&> Function>
    requires(!std::same_as<Function, MetricFunction>)
  MetricFunction(Function function) : function_(std::move(function)) {}
  template <std::invocable<const TensorMap&, const TensorMap&> Function>
    requires(!std::same_as<Function, MetricFunction>)
  MetricFunction(Function function)
      : function_(
            [function](const TensorMap& outputs, const TensorMap& expected,
                       const Labels& /*labels*/) mutable { return function(outputs, expected); }) {}

  explicit operator bool() const { return !!function_; }
  double operator()(const TensorMap& outputs, const TensorMap& expected,
                    const Labels& labels = {}) const {
    return function_(outputs, expected, labels);
  }

 private:
  std::function<double(const TensorMap&, const TensorMap&, const Labels&)> function_;
};

}  // namespace burnish
