#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "burnish/ir/graph.h"

// What the guards need to know of each value, found without a runtime.

namespace burnish::openvino {

// Integers below this magnitude are exact in float32.
inline constexpr double kExactIntegers = 1 << 24;

// What a value is computed from. Positions along an axis count as data.
enum class Origin : uint8_t { constants, sizes, data };

struct Fact {
  DType dtype = DType::undefined;
  Origin origin = Origin::data;
  bool oversized = false;  // it may hold a constant beyond kExactIntegers
  std::optional<Tensor> literal;
};

Fact fact_of(const Tensor& constant);

// Of a node without subgraphs. An omitted operand has no type, and comes from constants.
Fact result_of(const Node& node, size_t output, const std::vector<Fact>& operands);

}  // namespace burnish::openvino
