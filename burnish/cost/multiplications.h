#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// Whether the node is a convolution, a matrix product or a recurrent layer.
bool is_product(const Node& node);

// The shapes of the products' operands and results, in the first calibration call.
ValueShapes product_shapes(const Model& model, Evaluator& evaluator);

// A product's multiplications, taps on padding included. Nothing if there is no rule for it.
std::optional<double> multiplications(const Node& node, const ValueShapes& shapes);

struct ProductCount {
  double multiplications = 0;
  std::vector<std::string> uncounted;  // the operators left out, such as "MatMul in Scan"
};

ProductCount count_products(const Model& model, const ValueShapes& shapes, Evaluator& evaluator);

}  // namespace burnish
