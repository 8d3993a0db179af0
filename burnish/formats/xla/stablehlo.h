#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/ir/graph.h"

// StableHLO text, as jax.export and jax.jit(...).lower print it. docs/limits.md has the details.

namespace burnish {

struct StableHloArgument {
  ValueInfo info;                // its name, and the names of its dynamic axes
  std::optional<Tensor> weight;  // makes it a constant instead of an input
};

struct StableHloInterface {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

// Of @main. Names come from the text where it has them, and a dynamic first axis is the batch.
StableHloInterface stablehlo_interface(std::string_view text);

// Takes an entry for each argument and result of @main. Throws InputError for damaged text, and
// Unsupported for an operation that has no translation.
Model import_stablehlo(std::string_view text, const std::vector<StableHloArgument>& arguments,
                       const std::vector<std::string>& outputs);

// Those that have a translation, without "stablehlo.".
std::vector<std::string> stablehlo_operations();

}  // namespace burnish
