#pragma once

#include <string_view>
#include <vector>

#include "burnish/ir/tensor.h"

namespace burnish {

// The multiplications of each product, with the operands taken from left to right. An axis that
// only one side of a product has, and nothing later needs, is summed first. Throws
// std::out_of_range if the equation does not fit the shapes.
std::vector<int64_t> einsum_steps(std::string_view equation, const std::vector<Shape>& shapes);

}  // namespace burnish
